package control

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"weft/cli/command"
)

const (
	maxErrors   = 100
	maxNesting  = 16
	maxIncludes = 10000
	maxActions  = 100000
)

// reading is a script being turned into a new configuration and a list of other things to do.
type reading struct {
	language *Language // until there is a transaction, which has its own
	dir      string
	base     func() (*Config, error) // the configuration to change, asked for only if needed
	first    string                  // command that changes anything
	changes  int
	readOnly bool
	tx       *Tx // nil until the first change
	actions  []action
	faults   []error
	open     []os.FileInfo // the files being read, outermost first
	includes int
	words    []string
	args     command.Args
}

type action struct {
	command  *Command
	args     *command.Args
	position Position
	words    []string
	language *Language // that it was read in
}

// follow reads the action again if another line has replaced a feature, whose old code must not run.
func (a *action) follow(l *Language) error {
	if a.language == l {
		return nil
	}
	number, err := l.grammar.Match(a.words, a.args)
	if a.command, a.language = &l.commands[number], l; err == nil && a.command.Run == nil {
		return errors.New("another line has made this command a change; give it on its own")
	}
	return err
}

func (r *reading) begin(base *Config) {
	r.tx = &Tx{Config: &Config{base.language, slices.Clone(base.parts)}, dir: r.dir, edited: map[string]*Position{}}
	r.tx.run = func(name string, text io.Reader) {
		position := r.tx.Position
		inner := &reading{dir: r.dir, tx: r.tx} // the command in hand still needs its arguments
		inner.script(name, text)
		r.tx.Position = position
		r.fault(position.Wrap(errors.Join(inner.faults...)))
	}
}

// read runs a script's changes on a copy of the configuration.
func (r *reading) read(script Script) error {
	r.script(script.Name, script.Text)
	for i := 0; r.tx != nil && i < len(r.actions) && len(r.faults) < maxErrors; i++ {
		r.fault(r.actions[i].position.Wrap(r.actions[i].follow(r.tx.language)))
	}
	for i, a := range r.actions {
		if a.command.Alone && (script.Stored || r.tx != nil || r.includes > 0 || i > 0) && len(r.faults) < maxErrors {
			r.fault(a.position.Wrap(errors.New("this command replaces the whole configuration, so it must come first, with no other change, and not in a file")))
		}
	}
	if r.tx != nil && len(r.faults) < maxErrors {
		for _, part := range r.tx.parts {
			if settler, ok := part.(Settler); ok {
				settler.Settle(r.tx)
			}
		}
		for i, part := range r.tx.parts {
			position := r.tx.edited[r.tx.language.features[i].Name]
			if sealer, ok := part.(Sealer); ok && position != nil {
				r.fault(position.orWrap(contain(sealer.Seal)))
			}
		}
	}
	if len(r.faults) >= maxErrors {
		r.faults = append(r.faults, fmt.Errorf("stopped after %d errors", len(r.faults)))
	}
	return errors.Join(r.faults...)
}

func (r *reading) fault(err error) {
	if err != nil {
		r.faults = append(r.faults, err)
	}
}

func (r *reading) script(name string, text io.Reader) {
	for lines := command.NewLines(text); len(r.faults) < maxErrors; {
		line, err := lines.Next()
		position := Position{name, lines.Number}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.fault(position.Wrap(err))
			}
			return
		}
		r.fault(position.Wrap(r.line(line, position)))
	}
}

func (r *reading) line(line string, position Position) (err error) {
	if r.words, err = command.Split(r.words[:0], line); len(r.words) == 0 {
		return err
	}
	if r.tx != nil {
		r.language = r.tx.language
	}
	number, err := r.language.grammar.Match(r.words, &r.args)
	if err != nil {
		return err
	}
	switch c := &r.language.commands[number]; {
	case c.refuse(r.readOnly, &r.args) != nil:
		return ErrReadOnly
	case c.Change != nil && r.tx == nil:
		base, err := r.base()
		if r.begin(base); err != nil {
			return err
		}
		return r.line(line, position) // the language may have changed during the wait
	case c.Change != nil:
		if r.changes++; r.changes == 1 {
			told := slices.Clone(r.words)
			r.args.Conceal(told)
			r.first = command.Join(told)
		}
		r.tx.Position = position
		return contain(func() error { return c.Change(r.tx, &r.args) })
	case c.Run == nil:
		return r.include(r.args.Text("file"))
	case len(r.actions) == maxActions:
		return fmt.Errorf("a script may have at most %d commands that are not configuration", maxActions)
	default:
		r.actions = append(r.actions, action{c, r.args.Clone(), position, slices.Clone(r.words), r.language})
		return nil
	}
}

func (r *reading) include(name string) error {
	file, err := Open(r.dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch r.includes++; {
	case err != nil:
		return err
	case slices.ContainsFunc(r.open, func(open os.FileInfo) bool { return os.SameFile(open, info) }):
		return fmt.Errorf("%s runs itself", command.Quote(name))
	case len(r.open) == maxNesting || r.includes > maxIncludes:
		return fmt.Errorf("a script may run at most %d files, %d deep", maxIncludes, maxNesting)
	}
	r.open = append(r.open, info)
	r.script(name, file)
	r.open = r.open[:len(r.open)-1]
	return nil
}
