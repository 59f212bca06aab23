package control

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weft/cli/command"
	"weft/dataplane"
	"weft/vector"
)

// names is the settings of a toy feature, which makes a node of each name. The names "fail-STAGE"
// and "panic-STAGE" make it go wrong at a stage of a change.
type names struct{ list []string }

func (n *names) Clone() Settings { return &names{slices.Clone(n.list)} }

func (n *names) Write(_ *Config, w io.Writer) {
	for _, name := range n.list {
		fmt.Fprintln(w, "add", name)
	}
}

func (n *names) Seal() error { return n.trouble("seal") }

func (n *names) trouble(stage string) error {
	if slices.Contains(n.list, "panic-"+stage) {
		panic("trouble in " + stage)
	}
	if slices.Contains(n.list, "fail-"+stage) {
		return errors.New("trouble in " + stage)
	}
	return nil
}

// rig is a system with the toy feature, and a later one that only builds.
type rig struct {
	*System
	t       *testing.T
	dir     string
	events  []string
	log     strings.Builder
	refresh func()
	onBuild func()
}

type nodeState struct {
	r    *rig
	name string
}

func (s nodeState) Release() { s.r.events = append(s.r.events, "release "+s.name) }

func (r *rig) features() []Feature {
	toy := Feature{
		Name: "toy", Settings: &names{}, Build: r.build,
		Names: map[string]func(*Call) []string{"name": func(c *Call) []string {
			_ = Read[*names](c.Config).trouble("names")
			return Read[*names](c.Config).list
		}},
		Commands: []Command{
			{Syntax: "add <name>", Change: func(tx *Tx, a *command.Args) error {
				n := Edit[*names](tx)
				n.list = append(n.list, a.Text("name"))
				return (&names{[]string{a.Text("name")}}).trouble("command")
			}},
			{Syntax: "pass", Change: func(*Tx, *command.Args) error { return nil }},
			{Syntax: "show [<name>]", Run: func(c *Call, a *command.Args) (command.Result, error) {
				asked := &names{[]string{a.Text("name")}}
				return command.Document(Read[*names](c.Config).list, func(w io.Writer) error {
					return errors.Join(asked.trouble("print"), c.Config.Write(w))
				}), asked.trouble("run")
			}},
		},
	}
	return []Feature{toy, {Name: "later", Build: func(b *Build) error {
		n := Shared[names](b.Running)
		note := func(event, stage string) func() {
			return func() {
				r.events = append(r.events, event)
				_ = n.trouble(stage)
			}
		}
		b.OnAbort(note("undo later", "undo"))
		b.OnCommit(note("commit later", "commit"))
		b.OnCommit(note("commit last", ""))
		return n.trouble("build")
	}}}
}

func (r *rig) build(b *Build) error {
	n := Read[*names](b.Config)
	Share(b, n)
	if r.refresh = b.Refresh; r.onBuild != nil {
		r.onBuild()
	}
	b.OnAbort(func() { r.events = append(r.events, "undo toy") })
	for _, name := range n.list {
		b.Graph.Add(dataplane.Spec{Name: name, Edges: []dataplane.Target{dataplane.Consume()},
			New: func(s *dataplane.Setup) (dataplane.Node, error) {
				_, err := dataplane.Keep(s, name, func() (nodeState, error) { return nodeState{r, name}, nil })
				return dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}},
					errors.Join(err, (&names{[]string{name}}).trouble("new"))
			}})
	}
	return nil
}

func (r *rig) options() dataplane.Options {
	pool, err := vector.NewPrivatePool(1)
	if err != nil {
		r.t.Fatal(err)
	}
	return dataplane.Options{Pool: pool, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
}

// newRig starts a system that has the one name "old".
func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.TempDir()}
	var err error
	if r.System, err = NewSystem(r.features(), r.options()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	r.wantOutput("add old", "")
	r.events = nil
	return r
}

// run executes a script called "conf".
func (r *rig) run(text string) (string, error) {
	var out strings.Builder
	err := r.Execute(r.t.Context(), Script{Name: "conf", Text: strings.NewReader(text), Dir: r.dir}, Output{Writer: &out})
	return out.String(), err
}

func (r *rig) wantOutput(text, want string) {
	r.t.Helper()
	if got, err := r.run(text); got != want || err != nil {
		r.t.Errorf("%q printed %q and gave %v, want %q", text, got, err, want)
	}
}

func (r *rig) wantError(text, want string) {
	r.t.Helper()
	if _, err := r.run(text); err == nil || err.Error() != want {
		r.t.Errorf("%.80q gave\n%v, want\n%s", text, err, want)
	}
}

func (r *rig) wantEvents(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.events, want) {
		r.t.Errorf("the events were %q, want %q", r.events, want)
	}
	r.events = nil
}

func (r *rig) write(name, text string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}
