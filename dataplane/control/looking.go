package control

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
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

// WriteConcealed is [Config.Write] for those who must be shown no secret.
func (c *Config) WriteConcealed(w io.Writer) error {
	var script strings.Builder
	var words []string
	var args command.Args
	_ = c.Write(&script) // a builder takes all
	out := bufio.NewWriterSize(w, 64<<10)
	for line := range strings.Lines(script.String()) {
		if words, _ = command.Split(words[:0], strings.TrimSuffix(line, "\n")); c.language.grammar.Conceal(words, &args) {
			line = command.Join(words) + "\n"
		}
		out.WriteString(line)
	}
	return out.Flush()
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
