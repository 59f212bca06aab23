package config

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"weft/cli/command"
	"weft/dataplane/control"
)

func showDiff(c *control.Call, a *command.Args) (command.Result, error) {
	from, errFrom := revision(c, a.Get("from"))
	to, err := revision(c, a.Get("to"))
	fromName, toName := cmp.Or(a.Text("from"), "running"), cmp.Or(a.Text("to"), "running")
	if a.Get("from") == nil {
		err = withScript(c, a, func(s control.Script) (err error) {
			to, err = c.System.Candidate(s)
			toName = command.Quote(s.Name)
			return err
		})
	}
	var old, next bytes.Buffer
	if err = cmp.Or(errFrom, err); err == nil {
		err = cmp.Or(from.Write(&old), to.Write(&next))
	}
	// Its first line names a program.
	_, unified, _ := strings.Cut(string(diff.Diff(fromName, old.Bytes(), toName, next.Bytes())), "\n")
	changes := struct {
		Removed []string `json:"removed"`
		Added   []string `json:"added"`
	}{[]string{}, []string{}}
	_, hunks, _ := strings.Cut(unified, "\n@@")
	for line := range strings.SplitSeq(hunks, "\n") {
		if removed, ok := strings.CutPrefix(line, "-"); ok {
			changes.Removed = append(changes.Removed, removed)
		} else if added, ok := strings.CutPrefix(line, "+"); ok {
			changes.Added = append(changes.Added, added)
		}
	}
	return command.Document(changes, func(w io.Writer) error {
		_, err := io.WriteString(w, unified)
		return err
	}), err
}
