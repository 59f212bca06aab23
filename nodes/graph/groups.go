package graph

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
)

const maxNesting = 8

func addMember(tx *control.Tx, a *command.Args) error {
	s, m := control.Edit[*Settings](tx), definition{name: a.Text("group"), words: a.Rest(), position: tx.Position}
	err := s.checkMember(tx.Config, m)
	s.members = append(s.members, m)
	return err
}

// checkMember checks what can be checked before a group's arguments are known.
func (s *Settings) checkMember(c *control.Config, m definition) error {
	types := offered(c)
	if slices.Contains(types, strings.ToLower(m.name)) {
		return fmt.Errorf("%s is a type of node, and cannot name a group", m.name)
	} else if kind := m.words[0]; !slices.Contains(types, strings.ToLower(kind)) && !slices.ContainsFunc(s.members, named(kind)) {
		return fmt.Errorf("there is no type or group %s; see `show graph types`", command.Quote(kind))
	}
	return nil
}

func deleteGroup(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("group")
	if !slices.ContainsFunc(s.members, named(name)) {
		return fmt.Errorf("there is no group %s", name)
	}
	s.members = slices.DeleteFunc(s.members, named(name))
	return nil // a build finds what still uses it, unless the transaction defines it anew
}

// part is one node, of a type that a feature offers.
type part struct {
	name string
	kind *control.NodeType
	args *command.Args
}

// expand returns the nodes that a type or a group makes, in the order in which packets pass them.
func (s *Settings) expand(c *control.Config, name string, words []string, depth int) (parts []part, err error) {
	if !slices.ContainsFunc(s.members, named(words[0])) {
		if err := s.checkMember(c, definition{words: words}); err != nil {
			return nil, err
		}
		kind, args, err := c.NodeType(words)
		return []part{{name, kind, args}}, err
	}
	members, err := s.bind(words[0], words[1:])
	for i := 0; i < len(members) && err == nil; i++ {
		if depth == maxNesting || len(parts) > maxItems {
			return nil, fmt.Errorf("group %s is nested more than %d deep, or has more than %d nodes", words[0], maxNesting, maxItems)
		}
		var inner []part
		if inner, err = s.expand(c, fmt.Sprint(name, "/", i+1), members[i], depth+1); err != nil && depth == 0 {
			err = fmt.Errorf("member %d of group %s: %w", i+1, words[0], err)
		}
		parts = append(parts, inner...)
	}
	return parts, err
}

// bind returns a group's members with its arguments filled in. A value stays within its word.
func (s *Settings) bind(group string, arguments []string) (members [][]string, err error) {
	values, used := map[string]string{}, map[string]bool{}
	for _, argument := range arguments {
		key, value, ok := strings.Cut(argument, "=")
		if _, twice := values[key]; !ok || twice {
			return nil, fmt.Errorf("a group takes each argument once, as NAME=VALUE, and not %s", command.Quote(argument))
		}
		values[key] = value
	}
	fill := func(key string) string {
		if _, given := values[key]; !given && key != "$" {
			err = fmt.Errorf("group %s needs %s=VALUE", group, key)
		} else if used[key] = true; key == "$" {
			return key
		}
		return values[key]
	}
	for _, m := range s.members {
		if m.name == group {
			words := slices.Clone(m.words)
			for i := range words {
				if words[i] = os.Expand(words[i], fill); len(words[i]) > command.MaxLine {
					return nil, fmt.Errorf("an argument in group %s is longer than a line", group)
				}
			}
			members = append(members, words)
		}
	}
	for key := range values {
		if !used[key] {
			return nil, fmt.Errorf("group %s has no parameter %s", group, command.Quote(key))
		}
	}
	return members, err
}
