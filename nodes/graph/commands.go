package graph

import (
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

func named(name string) func(definition) bool {
	return func(d definition) bool { return d.name == name }
}

func (s *Settings) added(name string) (*definition, error) {
	if i := slices.IndexFunc(s.nodes, named(name)); i >= 0 {
		return &s.nodes[i], nil
	}
	return nil, fmt.Errorf("no node %s has been added; use `graph add`", command.Quote(name))
}

func addNode(tx *control.Tx, a *command.Args) error {
	s, n := control.Edit[*Settings](tx), definition{name: a.Text("name"), words: a.Rest(), position: tx.Position}
	if strings.EqualFold(n.name, "drop") || strings.Contains(n.name, "/") {
		return fmt.Errorf("%s cannot name a node", n.name)
	} else if slices.ContainsFunc(s.nodes, named(n.name)) {
		return fmt.Errorf("there is already a node %s; use `graph change`", n.name)
	}
	s.nodes = append(s.nodes, n)
	_, err := s.expand(tx.Config, n.name, n.words, 0)
	return err
}

func changeNode(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	n, err := s.added(a.Text("node"))
	if err == nil {
		n.words, n.position = a.Rest(), tx.Position
		_, err = s.expand(tx.Config, n.name, n.words, 0)
	}
	return err
}

func setFault(tx *control.Tx, a *command.Args) error {
	n, err := control.Edit[*Settings](tx).added(a.Text("node"))
	if err == nil {
		n.failOpen = a.Has("pass")
	}
	return err
}

func insert(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	e := edit{verb: inserting, node: a.Text("node"), from: a.Text("previous"), next: a.Text("next"), position: tx.Position}
	if _, err := s.added(e.node); err != nil {
		return err
	} else if e.node == e.next {
		return fmt.Errorf("%s cannot stand before itself", e.node)
	}
	if name := a.Text("interface"); name != "" {
		i, err := iface.Find(tx.Config, name)
		if err != nil {
			return err
		}
		e.on = []vector.Interface{i.ID}
	}
	at := slices.IndexFunc(s.edits, func(old edit) bool { return old.verb == inserting && old.node == e.node })
	if at < 0 {
		s.edits = append(s.edits, e)
		return nil
	}
	old := &s.edits[at]
	if old.from != e.from || old.next != e.next || (old.on == nil) != (e.on == nil) {
		return fmt.Errorf("a node stands in one place, and %s is before %s; add another, or use `graph reset %[1]s`", e.node, old.next)
	} else if e.on != nil && !slices.Contains(old.on, e.on[0]) {
		old.on = slices.Concat(old.on, e.on)
	}
	return nil
}

// put adds an edit, or gives one of the same edges its new end.
func (s *Settings) put(e edit) {
	if at := slices.IndexFunc(s.edits, func(old edit) bool { return old.verb == e.verb && old.node == e.node && old.from == e.from }); at >= 0 {
		s.edits[at] = e
	} else {
		s.edits = append(s.edits, e)
	}
}

func rewire(tx *control.Tx, a *command.Args) error {
	control.Edit[*Settings](tx).put(edit{verb: rewiring, node: a.Text("node"), from: a.Text("old"), next: a.Text("next"), position: tx.Position})
	return nil
}

func replace(tx *control.Tx, a *command.Args) error {
	control.Edit[*Settings](tx).put(edit{verb: replacing, node: a.Text("node"), next: a.Text("next"), position: tx.Position})
	return nil
}

func remove(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("node")
	if !slices.ContainsFunc(s.nodes, named(name)) {
		return replace(tx, a)
	}
	s.nodes = slices.DeleteFunc(s.nodes, named(name))
	s.forget(name)
	for _, e := range s.edits {
		if e.from == name || e.next == name {
			return fmt.Errorf("`%v` needs %s; change that, or use `graph reset %s`", e, name, e.node)
		}
	}
	return nil
}

func (s *Settings) forget(node string) (found bool) {
	before := len(s.edits)
	s.edits = slices.DeleteFunc(s.edits, func(e edit) bool { return e.node == node })
	return len(s.edits) < before
}

func reset(tx *control.Tx, a *command.Args) error {
	if !control.Edit[*Settings](tx).forget(a.Text("node")) {
		return fmt.Errorf("no edit is about %s", command.Quote(a.Text("node")))
	}
	return nil
}
