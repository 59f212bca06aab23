package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane"
)

// NodeType is a kind of node that operators can add to the graph.
type NodeType struct {
	// Syntax is that of a command: the type's name, and then its arguments.
	Syntax string
	Help   string
	// Make is called on every build. The spec is given its name afterwards, which New finds in
	// [dataplane.Setup.Name]. Its edge 0 is usually [dataplane.Onward].
	Make func(*Build, *command.Args) (dataplane.Spec, error)
}

// NodeType returns the type that the words name, with their arguments.
func (c *Config) NodeType(words []string) (*NodeType, *command.Args, error) {
	var args command.Args
	if len(c.language.types) == 0 {
		return nil, nil, fmt.Errorf("there is no type of node %s", command.Quote(words[0]))
	}
	number, err := c.language.typeGrammar.Match(words, &args)
	if err != nil {
		return nil, nil, err
	}
	return &c.language.types[number], &args, nil
}

// Language returns the features that the configuration is made of.
func (c *Config) Language() *Language { return c.language }

// Extend adds a feature, whose commands the rest of the transaction can use. One of the same name
// gives way to it, and its settings are carried over as the commands that it writes.
func (tx *Tx) Extend(f Feature) error {
	features := slices.Clone(tx.language.features)
	switch at := tx.language.index(f.Name); {
	case f.Name == "":
		return errors.New("a feature that is added needs a name")
	case at < 0:
		features = append(features, f)
	case features[at].Core:
		return fmt.Errorf("%s is one of weft's own features", f.Name)
	default:
		features[at] = f
	}
	return tx.change(f.Name, features)
}

// Retract undoes [Tx.Extend], for a feature that has no settings left.
func (tx *Tx) Retract(name string) error {
	if at := tx.language.original.index(name); at >= 0 {
		return tx.Extend(tx.language.original.features[at])
	}
	if line, _, _ := strings.Cut(tx.written(name), "\n"); line != "" {
		return fmt.Errorf("%s is still in use: %s", name, line)
	}
	return tx.change(name, slices.DeleteFunc(slices.Clone(tx.language.features), func(f Feature) bool { return f.Name == name }))
}

func (c *Config) written(name string) string {
	var text strings.Builder
	if at := c.language.index(name); at >= 0 && c.parts[at] != nil {
		c.parts[at].Write(c, &text)
	}
	return text.String()
}

// change switches to a list of features that differs in the named one.
func (tx *Tx) change(name string, features []Feature) error {
	next, err := NewLanguage(features)
	if err != nil {
		return err
	}
	next.original = tx.language.original
	carried, parts := tx.written(name), slices.Clone(next.empty.parts)
	others := tx.parts // they keep their order, and need not have names
	if at := tx.language.index(name); at >= 0 {
		others = slices.Delete(slices.Clone(others), at, at+1)
	}
	for i, f := range next.features {
		if f.Name != name {
			parts[i], others = others[0], others[1:]
		}
	}
	tx.language, tx.parts = next, parts
	delete(tx.edited, name)
	tx.latest.settings = nil
	tx.run("the settings of "+name, strings.NewReader(carried))
	return nil
}
