package control

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"weft/cli/command"
)

// words is the settings of a feature that comes in builds. Each build has a type of its own, as a plugin's does.
type words[Build comparable] struct{ text string }

func (s *words[Build]) Clone() Settings { return new(*s) }

func (s *words[Build]) Write(_ *Config, w io.Writer) {
	for word := range strings.FieldsSeq(s.text) {
		fmt.Fprintln(w, "say", word)
	}
}

func sayer[Build comparable](build, takes string) Feature {
	return Feature{Name: "sayer", Settings: &words[Build]{}, Commands: []Command{
		{Syntax: "say <word:" + takes + ">", Change: func(tx *Tx, a *command.Args) error {
			Edit[*words[Build]](tx).text += " " + a.Text("word")
			return nil
		}},
		{Syntax: "hush", Change: func(tx *Tx, _ *command.Args) error {
			Edit[*words[Build]](tx).text = ""
			return nil
		}},
		{Syntax: "hear", Run: func(c *Call, _ *command.Args) (command.Result, error) {
			return command.Document(0, func(w io.Writer) error {
				_, err := fmt.Fprint(w, build, Read[*words[Build]](c.Config).text)
				return err
			}), nil
		}},
	}}
}

func newExtensibleRig(t *testing.T, more ...Feature) *rig {
	t.Helper()
	offered := map[string]Feature{
		"one": sayer[int]("one", "name"), "two": sayer[bool]("two", "name"), "strict": sayer[string]("strict", "number"),
		"bare": {Name: "bare"}, "core": {Name: "extender"}, "broken": {Name: "broken", Commands: []Command{{Syntax: "idle"}}},
	}
	r := &rig{t: t}
	var err error
	r.System, err = NewSystem(append(append(more, r.features()...), Feature{Name: "extender", Core: true, Commands: []Command{
		{Syntax: "extend <name>", Change: func(tx *Tx, a *command.Args) error { return tx.Extend(offered[a.Text("name")]) }},
		{Syntax: "retract <name>", Change: func(tx *Tx, a *command.Args) error { return tx.Retract(a.Text("name")) }},
	}}), r.options())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) wantFailure(text, part string) {
	r.t.Helper()
	before := r.Running()
	if _, err := r.run(text); !strings.Contains(fmt.Sprint(err), part) || r.Running() != before {
		r.t.Errorf("%q gave %v, want %q and no change", text, err, part)
	}
}

func TestExtendCarriesSettingsOver(t *testing.T) {
	r := newExtensibleRig(t)
	r.wantOutput("add a\nextend one\nsay x\nadd b\nhear", "one x")
	r.wantOutput("say y\nextend two\nsay z\nhear", "two x y z")
	r.wantOutput("show", "add a\nadd b\nsay x\nsay y\nsay z\n")
	r.wantFailure("extend strict", "conf:1: the settings of sayer:1:")
	r.wantFailure("extend one\nadd fail-build", "trouble in build")
	r.wantFailure("extend core", "one of weft's own")
	r.wantFailure("extend broken", "needs either Change or Run")
	if err := r.Rollback(Previous, ""); err != nil {
		t.Fatal(err)
	}
	r.wantOutput("hear", "one x")
}

func TestRetract(t *testing.T) {
	r := newExtensibleRig(t)
	r.wantOutput("extend one\nsay x\nadd a", "")
	r.wantFailure("retract sayer", "sayer is still in use: say x")
	r.wantFailure("hush\nretract sayer\nsay y", `unexpected "say"`)
	r.wantOutput("hush\nretract sayer\nshow", "add a\n")
	r.wantFailure("hear", `unexpected "hear"`)

	r = newExtensibleRig(t, sayer[int8]("original", "name"))
	r.wantOutput("say x\nextend two\nhear", "two x")
	r.wantOutput("retract sayer\nhear", "original x")
}

func TestActionsFollowTheBuildThatTheScriptLeaves(t *testing.T) {
	r := newExtensibleRig(t)
	r.wantOutput("extend one\nsay x", "")
	r.wantOutput("hear\nextend two", "two x")
	if _, err := r.run("hear\nhush\nretract sayer"); !strings.Contains(fmt.Sprint(err), `conf:1: unexpected "hear"`) {
		t.Error(err)
	}
}

func TestExtendKeepsTheSettingsOfUnnamedFeatures(t *testing.T) {
	unnamed := sayer[int8]("unnamed", "name")
	unnamed.Name = ""
	r := newExtensibleRig(t, Feature{}, unnamed)
	r.wantOutput("say x\nextend bare\nhear", "unnamed x")
}
