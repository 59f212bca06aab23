package control

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"weft/cli/command"
)

// Language is the commands of a list of features.
type Language struct {
	features []Feature
	commands []Command
	grammar  command.Grammar
	empty    *Config

	types       []NodeType
	typeGrammar command.Grammar
	original    *Language // before any [Tx.Extend]
}

// execCommand is the first command of every language. It is run as it is read.
func execCommand() Command {
	return Command{Syntax: "exec <file>", Help: "Run the commands in a file, as one transaction."}
}

// NewLanguage collects the features' commands.
func NewLanguage(features []Feature) (*Language, error) {
	l := &Language{commands: []Command{execCommand()}}
	l.empty, l.original = &Config{language: l}, l
	for _, last := range []bool{false, true} {
		l.features = append(l.features, slices.DeleteFunc(slices.Clone(features), func(f Feature) bool { return f.Last != last })...)
	}
	for i, f := range l.features {
		if f.Name != "" && l.index(f.Name) != i {
			return nil, fmt.Errorf("there are two features named %s", f.Name)
		}
		for _, t := range f.Nodes {
			if err := l.typeGrammar.Add(t.Syntax, t.Help); err != nil || t.Make == nil {
				return nil, fmt.Errorf("feature %s: %w", f.Name, cmp.Or(err, fmt.Errorf("node type %q needs Make", t.Syntax)))
			}
		}
		for _, c := range f.Commands {
			if (c.Change == nil) == (c.Run == nil) {
				return nil, fmt.Errorf("feature %s: command %q needs either Change or Run", f.Name, c.Syntax)
			}
		}
		l.commands, l.types, l.empty.parts = append(l.commands, f.Commands...), append(l.types, f.Nodes...), append(l.empty.parts, f.Settings)
	}
	for _, c := range l.commands {
		if err := l.grammar.Add(c.Syntax, c.Help); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *Language) index(name string) int {
	return slices.IndexFunc(l.features, func(f Feature) bool { return f.Name == name })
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
	// Stored is set if it is a file of configuration, which must mean the same each time that it is read.
	Stored bool
	// Who gave it, for the history.
	Who string
	// ReadOnly refuses all of it, if any command does more than look or names a file.
	ReadOnly bool
	// Revision, if set, refuses it unless the configuration is at that revision.
	Revision *int
}

// Spell reports whether a line is a well-formed command, without running it.
func (l *Language) Spell(line string) error {
	words, err := command.Split(nil, line)
	if len(words) > 0 {
		_, err = l.grammar.Match(words, &command.Args{})
	}
	return err
}
