package control

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
)

const bug = "a bug in weft caused a panic: "

func TestChangeThatFailsHalfWayChangesNothing(t *testing.T) {
	undone := []string{"undo later", "undo toy"}
	for _, c := range []struct {
		names, want string
		released    []string
		events      []string
	}{
		{"fail-command", "conf:2: trouble in command", nil, nil},
		{"panic-command", "conf:2: " + bug + "trouble in command", nil, nil},
		{"fail-seal", "conf:2: here or earlier: trouble in seal", nil, nil},
		{"panic-seal", "conf:2: here or earlier: " + bug + "trouble in seal", nil, nil},
		{"fail-build", "conf:3: here or earlier: trouble in build", nil, undone},
		{"panic-build", "conf:3: here or earlier: " + bug + "trouble in build", nil, undone},
		{"fail-build\nadd panic-undo", "conf:4: here or earlier: trouble in build", nil, undone},
		{"old", `conf:3: here or earlier: node "old": there is another node of this name`, nil, undone},
		{"fail-new", `conf:3: here or earlier: node "fail-new": trouble in new`, []string{"release fail-new"}, undone},
		{"panic-new", `conf:3: here or earlier: node "panic-new": its New function panicked: trouble in new`, []string{"release panic-new"}, undone},
	} {
		t.Run(c.names, func(t *testing.T) {
			r := newRig(t)
			before := r.Running()
			r.wantError("add new\nadd "+c.names+"\npass\nshow", c.want)
			// Whether the other new node had been made by then is up to the planner.
			r.events = slices.DeleteFunc(r.events, func(e string) bool { return e == "release new" })
			r.wantEvents(slices.Concat(c.released, c.events)...)
			if nodes := r.Engine.Stats(); r.Running() != before || len(nodes) != 1 || nodes[0].Name != "old" {
				t.Errorf("the system changed, and runs %+v", nodes)
			}
			if logged := strings.Contains(r.log.String(), "trouble("); strings.Contains(c.want, bug) && !logged {
				t.Errorf("the log has no stack: %s", &r.log)
			}
			r.wantOutput("add next\nshow", "add old\nadd next\n") // so the lock is free
		})
	}
}

func TestPanicAfterTheCommitSparesTheRest(t *testing.T) {
	r := newRig(t)
	r.wantOutput("add panic-commit\nshow", "add old\nadd panic-commit\n")
	r.wantEvents("commit later", "commit last")
	if !strings.Contains(r.log.String(), "trouble in commit") {
		t.Errorf("the log has %q", &r.log)
	}
}

func TestOtherCommandsRunAfterAllChanges(t *testing.T) {
	r := newRig(t)
	r.wantOutput("show\nadd new", "add old\nadd new\n")
	r.wantEvents("commit later", "commit last")
	r.wantError("show\nshow fail-run", "conf:2: trouble in run")
	r.wantError("show panic-run", "conf:1: "+bug+"trouble in run")
	r.wantError("show panic-print", "conf:1: "+bug+"trouble in print")
	r.wantEvents()
	r.wantError("add more\nshow fail-run", "conf:2: trouble in run (the script's changes have taken effect)")
}

func TestTypedCommandsHaveNoPosition(t *testing.T) {
	r := newRig(t)
	for line, want := range map[string]string{"show": "[\"old\"]\n", "pass": "{\"ok\":true}\n", "add fail-build": "trouble in build"} {
		var out strings.Builder
		if err := r.Execute(t.Context(), Script{Text: strings.NewReader(line)}, Output{&out, true}); err != nil {
			out.WriteString(err.Error())
		}
		if out.String() != want {
			t.Errorf("%s gave %q, want %q", line, &out, want)
		}
	}
}

func TestErrorThatKnowsItsPositionKeepsIt(t *testing.T) {
	cause := errors.New("no")
	err := Position{"conf", 9}.orWrap(errors.Join(Position{"other", 2}.Wrap(cause)))
	if err.Error() != "other:2: no" || !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentChangesAllTakeEffect(t *testing.T) {
	r := newRig(t)
	if err := r.Engine.Start(nil); err != nil {
		t.Fatal(err)
	}
	var clients sync.WaitGroup
	for i := range 20 {
		clients.Go(func() { r.wantOutput(fmt.Sprint("add n", i), "") })
	}
	clients.Wait()
	if n := len(r.Engine.Stats()); n != 21 {
		t.Errorf("%d nodes run", n)
	}
}

func TestLookingDoesNotWaitForAChange(t *testing.T) {
	r := newRig(t)
	r.onBuild = func() { r.wantOutput("show", "add old\n") }
	r.wantOutput("add new", "")
	r.onBuild = nil
}

// A refresh has a goroutine of its own, where a panic would end the daemon.
func TestRefreshBuildsAgainAndSurvivesAPanic(t *testing.T) {
	r, building := newRig(t), make(chan struct{})
	r.onBuild = func() {
		r.onBuild = nil
		close(building)
		panic("oh")
	}
	r.refresh()
	<-building
	r.wantOutput("pass\nshow", "add old\n")
	if !strings.Contains(r.log.String(), "cannot follow") {
		t.Errorf("the log has %q", &r.log)
	}
}

func TestCloseReleasesAllAndRefusesChanges(t *testing.T) {
	r := newRig(t)
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	r.wantEvents("release old", "commit later", "commit last")
	if err := r.Configure("add new"); err == nil || !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("got %v", err)
	}
}

func TestSystemThatCannotBuildIsNotMade(t *testing.T) {
	broken := Feature{Build: func(*Build) error { return io.ErrClosedPipe }}
	if s, err := NewSystem([]Feature{broken}, (&rig{t: t}).options()); s != nil || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v and %v", s, err)
	}
}

func TestSuggestOffersTheNamesThatExist(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ script, want string }{{"pass", "[<name> <enter> old]"}, {"add panic-names", "[<name> <enter>]"}} {
		r.wantOutput(c.script, "")
		if got, err := r.Suggest(t.Context(), []string{"show"}); fmt.Sprint(got) != c.want || err != nil {
			t.Errorf("got %v and %v, want %s", got, err, c.want)
		}
	}
}
