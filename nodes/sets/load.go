package sets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
)

// load reads a list as blocklists are published: # or ; starts a comment.
func load(tx *control.Tx, a *command.Args) (err error) {
	name, path := a.Text("set"), a.Text("file")
	file, err := tx.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var line command.Grammar
	if err := line.Add("member "+memberSyntax, ""); err != nil {
		return err
	}
	s, kind := control.Edit[*Settings](tx), Kind("")
	if old := s.sets[name]; old != nil {
		kind = old.kind
		defer func(edited bool) {
			if err != nil { // so that the rest of the script is not blamed for a missing set
				s.forget(name)
				if s.sets[name] = old; edited {
					s.edited[name] = true
				}
			}
		}(s.edited[name])
	}
	before := cmp.Or(s.sets[name], &set{})
	s.forget(name)
	var args command.Args
	take := func(words []string) error {
		if _, err := line.Match(words, &args); err != nil {
			return err
		}
		m, found := memberOf(&args)
		if kind = cmp.Or(kind, found); found != kind {
			return fmt.Errorf("set %s holds %s, not %s", name, kind, found)
		}
		target, err := edit(tx, name, kind)
		if err == nil {
			_, err = target.put(m, true)
		}
		return err
	}
	for lines, words := command.NewLines(file), []string{"member"}; ; {
		text, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if text, _, _ = strings.Cut(text, ";"); err == nil {
			words, err = command.Split(words[:1], text)
		}
		if err == nil && len(words) > 1 {
			err = take(words)
		}
		if err != nil {
			return control.Position{File: path, Line: lines.Number}.Wrap(err)
		}
	}
	if s.sets[name] == nil { // a download that failed must not empty a blocklist
		return fmt.Errorf("%s lists nothing", command.Quote(path))
	}
	s.sets[name].timed, s.sets[name].except = before.timed, before.except
	return nil
}
