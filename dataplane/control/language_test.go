package control

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"weft/cli/command"
)

func TestEveryErrorIsReportedWithFileAndLine(t *testing.T) {
	r := newRig(t)
	r.write("inner", "add b\n\nadd fail-command\n")
	r.wantError("# comment\nadd a b\nadd \"a\nexec inner\nexec missing\nexec .\n"+strings.Repeat("x", command.MaxLine+9),
		`conf:2: unexpected "b"; expected the end of the line
conf:3: a quoted word is not closed, or has a stray backslash
inner:3: trouble in command
conf:5: open `+filepath.Join(r.dir, "missing")+`: no such file or directory
conf:6: . is not a regular file
conf:7: the line is longer than 65536 bytes`)
	r.wantOutput("show", "add old\n")
}

func TestScriptThatBreaksOffChangesNothing(t *testing.T) {
	r := newRig(t)
	text := io.MultiReader(strings.NewReader("add a\nadd b"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := r.Execute(t.Context(), Script{Name: "conf", Text: text}, Output{Writer: io.Discard}); fmt.Sprint(err) != "conf:2: unexpected EOF" {
		t.Errorf("got %v", err)
	}
	r.wantOutput("show", "add old\n")
}

func TestExecIsPartOfTheTransaction(t *testing.T) {
	r := newRig(t)
	r.write("inner", "add b")
	r.write("twice", "pass")
	r.wantError("exec inner\nadd fail-command", "conf:2: trouble in command")
	r.wantOutput("add a\nexec inner\nexec twice\nexec twice\nadd c\nshow", "add old\nadd a\nadd b\nadd c\n")
	r.wantEvents("commit later", "commit last")
}

func TestExecLimits(t *testing.T) {
	r := newRig(t)
	r.write("ping", "exec pong")
	r.write("pong", "\nexec ./ping")
	r.wantError("exec ping", "pong:2: ./ping runs itself")

	const limits = "a script may run at most 10000 files, 16 deep"
	for i := range maxNesting {
		r.write(fmt.Sprint("deep", i), fmt.Sprint("exec deep", i+1))
		r.write(fmt.Sprint("wide", i), strings.Repeat(fmt.Sprintln("exec", fmt.Sprint("wide", i+1)), 10))
	}
	r.write("deep16", "show")
	r.wantOutput("exec deep1", "add old\n")
	r.wantError("exec deep0", "deep15:1: "+limits)

	r.write("wide16", "")
	if _, err := r.run("exec wide1"); err == nil || !strings.Contains(err.Error(), limits) { // or it would run 10^15 files
		t.Errorf("got %v", err)
	}
}

func TestLongScriptsAreBounded(t *testing.T) {
	r := newRig(t)
	_, err := r.run(strings.Repeat("nonsense\n", 1000))
	if lines := strings.Split(fmt.Sprint(err), "\n"); len(lines) != maxErrors+1 || lines[maxErrors] != "stopped after 100 errors" {
		t.Errorf("got %v", err)
	}
	r.wantError(strings.Repeat("show\n", maxActions+1), "conf:100001: a script may have at most 100000 commands that are not configuration")
}

func TestCandidateStartsFromNothingAndBuildsNothing(t *testing.T) {
	r := newRig(t)
	for text, want := range map[string]string{
		"add old\nshow fail-run": "<nil>",
		"add fail-seal":          "conf:1: here or earlier: trouble in seal",
		"add panic-command":      "conf:1: " + bug + "trouble in command",
	} {
		if _, err := r.Candidate(Script{Name: "conf", Text: strings.NewReader(text)}); fmt.Sprint(err) != want {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
	r.wantEvents()
}

func TestSpell(t *testing.T) {
	language := newRig(t).Language()
	for line, good := range map[string]bool{"": true, "# x": true, "add fail-command": true, "add": false, `add "`: false} {
		if err := language.Spell(line); (err == nil) != good {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func TestBadDeclarationsAreRefused(t *testing.T) {
	change := func(*Tx, *command.Args) error { return nil }
	run := func(*Call, *command.Args) (command.Result, error) { return command.Done(), nil }
	for _, c := range []Command{{Syntax: "neither"}, {Syntax: "both", Change: change, Run: run}, {Syntax: "open (", Run: run}} {
		if _, err := NewLanguage([]Feature{{Commands: []Command{c}}}); err == nil || !strings.Contains(err.Error(), c.Syntax) {
			t.Errorf("%s gave %v", c.Syntax, err)
		}
	}
}
