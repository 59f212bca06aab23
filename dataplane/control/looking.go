package control

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"weft/cli/command"
)

// ErrReadOnly is what a [Script.ReadOnly] gets for a command that does more than look.
var ErrReadOnly = errors.New("this command changes something or names a file, and only looking is allowed")

// ErrStale says that the configuration is no longer at [Script.Revision].
var ErrStale = errors.New("the configuration has changed meanwhile")

// onlyLooks reports whether a command changes nothing: it is marked so, or is a show or an explain.
func (c *Command) onlyLooks() bool {
	verb, _, _ := strings.Cut(c.Syntax, " ")
	return c.Run != nil && !c.Alone && (c.Looks || verb == "show" || verb == "explain")
}

func (c *Command) refuse(readOnly bool, args *command.Args) error {
	if readOnly && (!c.onlyLooks() || args.NamesFile()) {
		return ErrReadOnly
	}
	return nil
}

// Concealed yields the lines of [Config.Write] without their secrets.
func (c *Config) Concealed(lines iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		var words []string
		var args command.Args
		for line := range lines {
			if words, _ = command.Split(words[:0], line); c.language.grammar.Conceal(words, &args) {
				line = command.Join(words)
			}
			if !yield(line) {
				return
			}
		}
	}
}

// Listing describes a command to its users.
type Listing struct {
	Syntax    string `json:"syntax"`
	Help      string `json:"help"`
	Feature   string `json:"feature"`
	OnlyLooks bool   `json:"only_looks"`
}

// List describes every command.
func (l *Language) List() (all []Listing) {
	for _, f := range l.Features() {
		for _, c := range f.Commands {
			all = append(all, Listing{command.Usage(c.Syntax), c.Help, f.Name, c.onlyLooks()})
		}
	}
	return all
}

func (s *System) checkRevision(script Script) error {
	if running := s.Latest().Number; script.Revision != nil && *script.Revision != running {
		return fmt.Errorf("%w: it is at revision %d, not %d", ErrStale, running, *script.Revision)
	}
	return nil
}

// Look runs one command that only looks, and gives its result to a function.
func (s *System) Look(ctx context.Context, line string, use func(command.Result) error) error {
	return s.execute(ctx, Script{Text: strings.NewReader(line), ReadOnly: true}, use)
}

// Export offers a table as metrics, each named weft_NAME_COLUMN. See [command.Readings] for its tags.
type Export struct {
	Name string
	// Command prints the table, and only looks. Its rows must come from the configuration and not
	// from traffic, so that there are few of them.
	Command string
}
