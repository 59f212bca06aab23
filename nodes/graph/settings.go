package graph

import (
	"fmt"
	"io"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// maxItems bounds the nodes, the members of groups and the edits.
const maxItems = 1000

// definition is a node, or one member of a group, with its type and arguments.
type definition struct {
	name     string
	words    []string
	failOpen bool
	position control.Position
}

type verb uint8

const (
	inserting verb = iota
	rewiring
	replacing
)

// edit is about one node. An empty next is to drop.
type edit struct {
	verb             verb
	node, from, next string
	on               []vector.Interface // never changed in place
	position         control.Position
}

// Settings is the groups, the added nodes and the edits, each in the order given.
type Settings struct {
	members, nodes []definition
	edits          []edit
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{slices.Clone(s.members), slices.Clone(s.nodes), slices.Clone(s.edits)}
}

// Seal implements [control.Sealer].
func (s *Settings) Seal() error {
	if max(len(s.members), len(s.nodes), len(s.edits)) > maxItems {
		return fmt.Errorf("there can be at most %d added nodes, %[1]d members of groups and %[1]d edits", maxItems)
	}
	return nil
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, m := range s.members {
		fmt.Fprintln(w, "graph group", m.name, "add", command.Join(m.words))
	}
	for _, n := range s.nodes {
		if fmt.Fprintln(w, "graph add", n.name, command.Join(n.words)); n.failOpen {
			fmt.Fprintln(w, "graph fault", n.name, "pass")
		}
	}
	for _, e := range s.edits {
		for _, i := range e.on {
			fmt.Fprintln(w, e, "on", iface.Name(c, i))
		}
		if e.on == nil {
			fmt.Fprintln(w, e)
		}
	}
}

func (e edit) String() string {
	var from []string
	if e.from != "" {
		from = []string{"from", e.from}
	}
	words := []string{"replace", e.node, "with", e.next}
	switch {
	case e.verb == inserting:
		words = append([]string{"insert", e.node, "before", e.next}, from...)
	case e.verb == rewiring && e.next == "":
		words = slices.Concat([]string{"rewire", e.node}, from, []string{"to", "drop"})
	case e.verb == rewiring:
		words = slices.Concat([]string{"rewire", e.node}, from, []string{"to", e.next})
	case e.next == "":
		words = []string{"remove", e.node}
	}
	return "graph " + command.Join(words)
}

// ForgetInterface implements [iface.User].
func (s *Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	if !slices.ContainsFunc(s.edits, func(e edit) bool { return slices.Contains(e.on, i.ID) }) {
		return nil
	}
	s = control.Edit[*Settings](tx)
	for n, e := range s.edits {
		s.edits[n].on = slices.DeleteFunc(slices.Clone(e.on), func(on vector.Interface) bool { return on == i.ID })
	}
	s.edits = slices.DeleteFunc(s.edits, func(e edit) bool { return e.on != nil && len(e.on) == 0 })
	return nil
}
