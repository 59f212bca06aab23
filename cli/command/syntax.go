// Package command is the language that operators type: how a command is declared, how a line is
// split and matched against the declarations, and how a result is printed. It knows no command.
package command

import (
	"fmt"
	"strings"
)

// A syntax is written as it is shown to users:
//
//	word           a keyword, matched in any letter case
//	<type>         a value of one of the [Types]
//	<name:type>    the same, found in [Args] under another name
//	(a | b c)      the first alternative that matches
//	[a] [b c]      options: those that stand together may come in any order, each once

// term is one element of a syntax. Exactly one of keyword, slot and branches is set.
type term struct {
	keyword  string
	slot     *Type
	name     string
	branches [][]term
	optional bool // the branches are options, not alternatives
}

func compile(syntax string) ([]term, error) {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ", "[", " [ ", "]", " ] ", "|", " | ")
	c := compiler{strings.Fields(spaced.Replace(syntax))}
	terms, err := c.sequence()
	switch {
	case err != nil:
	case len(c.tokens) > 0:
		err = fmt.Errorf("stray %q", c.tokens[0])
	case len(terms) == 0 || terms[0].keyword == "":
		err = fmt.Errorf("it must start with a keyword")
	}
	if err != nil {
		return nil, fmt.Errorf("syntax %q: %w", syntax, err)
	}
	return terms, nil
}

type compiler struct{ tokens []string }

func (c *compiler) accept(token string) bool {
	if len(c.tokens) == 0 || c.tokens[0] != token {
		return false
	}
	c.tokens = c.tokens[1:]
	return true
}

func (c *compiler) sequence() (terms []term, err error) {
	for len(c.tokens) > 0 && !strings.ContainsAny(c.tokens[0], ")]|") {
		t, err := c.term()
		if err != nil {
			return nil, err
		}
		if last := len(terms) - 1; t.optional && last >= 0 && terms[last].optional {
			terms[last].branches = append(terms[last].branches, t.branches...)
		} else {
			terms = append(terms, t)
		}
	}
	return terms, nil
}

func (c *compiler) term() (term, error) {
	if c.accept("(") {
		return c.alternatives(")")
	}
	if c.accept("[") {
		choice, err := c.alternatives("]")
		return term{optional: true, branches: [][]term{{choice}}}, err
	}
	token := c.tokens[0]
	c.tokens = c.tokens[1:]
	if !strings.HasPrefix(token, "<") {
		return term{keyword: token}, nil
	}
	name, typeName, named := strings.Cut(strings.Trim(token, "<>"), ":")
	if !named {
		typeName = name
	}
	for _, t := range Types() {
		if t.Name == typeName {
			return term{slot: &t, name: name}, nil
		}
	}
	return term{}, fmt.Errorf("unknown type %q", typeName)
}

func (c *compiler) alternatives(closing string) (t term, err error) {
	for {
		branch, err := c.sequence()
		if err != nil {
			return t, err
		}
		t.branches = append(t.branches, branch)
		if c.accept(closing) {
			return t, nil
		}
		if !c.accept("|") {
			return t, fmt.Errorf("missing %q", closing)
		}
	}
}

// Usage returns a syntax as users are shown it, without the types of named values.
func Usage(syntax string) string {
	for _, t := range Types() {
		syntax = strings.ReplaceAll(syntax, ":"+t.Name+">", ">")
	}
	return syntax
}
