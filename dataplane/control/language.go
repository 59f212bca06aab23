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

// Language is the commands of a list of features.
type Language struct {
	features []Feature
	commands []Command
	grammar  command.Grammar
	empty    *Config
}

// execCommand is the first command of every language. It is run as it is read.
func execCommand() Command {
	return Command{Syntax: "exec <file>", Help: "Run the commands in a file, as one transaction."}
}

// NewLanguage collects the features' commands.
func NewLanguage(features []Feature) (*Language, error) {
	l := &Language{features: features, commands: []Command{execCommand()}, empty: &Config{}}
	for _, f := range features {
		for _, c := range f.Commands {
			if (c.Change == nil) == (c.Run == nil) {
				return nil, fmt.Errorf("feature %s: command %q needs either Change or Run", f.Name, c.Syntax)
			}
		}
		l.commands = append(l.commands, f.Commands...)
		if f.Settings != nil {
			l.empty.parts = append(l.empty.parts, f.Settings)
		}
	}
	for _, c := range l.commands {
		if err := l.grammar.Add(c.Syntax, c.Help); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Features returns the features, after one that stands for the language itself.
func (l *Language) Features() []Feature {
	return slices.Concat([]Feature{{Name: "Scripts", Commands: l.commands[:1]}}, l.features)
}

// Script is one or more commands.
type Script struct {
	// Name is put before errors, with the line. It is empty for a command that was typed.
	Name string
	Text io.Reader
	// Dir is where relative paths start.
	Dir string
}

// Check reports every error in a script, as if it were a daemon's whole configuration. It touches
// no device.
func (l *Language) Check(script Script) error {
	_, err := l.read(script, func() *Config { return l.empty })
	return err
}

// Spell reports whether a line is a well-formed command, without running it.
func (l *Language) Spell(line string) error {
	words, err := command.Split(nil, line)
	if len(words) > 0 {
		_, err = l.grammar.Match(words, &command.Args{})
	}
	return err
}

// reading is a script being turned into a new configuration and a list of other things to do.
type reading struct {
	*Language
	dir      string
	base     func() *Config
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
}

// read runs a script's changes on a copy of the configuration, which it asks for only if needed.
func (l *Language) read(script Script, base func() *Config) (*reading, error) {
	r := &reading{Language: l, dir: script.Dir, base: base}
	r.script(script.Name, script.Text)
	if r.tx != nil && len(r.faults) < maxErrors {
		for i, part := range r.tx.parts {
			position, edited := r.tx.edited[i]
			if sealer, ok := part.(Sealer); ok && edited {
				r.fault(position.orWrap(contain(sealer.Seal)))
			}
		}
	}
	if len(r.faults) >= maxErrors {
		r.faults = append(r.faults, fmt.Errorf("stopped after %d errors", len(r.faults)))
	}
	return r, errors.Join(r.faults...)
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
	number, err := r.grammar.Match(r.words, &r.args)
	if err != nil {
		return err
	}
	switch c := &r.commands[number]; {
	case c.Change != nil:
		if r.tx == nil {
			r.tx = newTx(r.base(), r.dir)
		}
		r.tx.Position = position
		return contain(func() error { return c.Change(r.tx, &r.args) })
	case c.Run == nil:
		return r.include(r.args.Text("file"))
	case len(r.actions) == maxActions:
		return fmt.Errorf("a script may have at most %d commands that are not configuration", maxActions)
	default:
		r.actions = append(r.actions, action{c, r.args.Clone(), position})
		return nil
	}
}

func (r *reading) include(name string) error {
	file, err := (&Tx{dir: r.dir}).Open(name)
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
