package graph

import (
	"cmp"
	"fmt"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
)

// ends is where packets enter and leave what has been added under one name.
type ends struct{ first, last string }

func build(b *control.Build) error {
	s, added, total := control.Read[*Settings](b.Config), map[string]ends{}, 0
	for _, m := range s.members {
		if err := s.checkMember(b.Config, m); err != nil {
			return fmt.Errorf("group %s: %w", m.name, err)
		}
	}
	for _, n := range s.nodes {
		parts, err := s.expand(b.Config, n.name, n.words, 0)
		if total += len(parts); total > maxItems {
			err = fmt.Errorf("there can be at most %d added nodes", maxItems)
		}
		for i := 0; i < len(parts) && err == nil; i++ {
			err = add(b, n, parts[:i+1])
		}
		if err != nil {
			return n.position.Wrap(fmt.Errorf("node %s: %w", n.name, err))
		}
		added[n.name] = ends{parts[0].name, parts[len(parts)-1].name}
		if old, _ := control.Read[*Settings](b.Previous.Config).added(n.name); old != nil && !slices.Equal(old.words, n.words) {
			b.OnCommit(func() { b.Engine.Revive(partOf(n.name)) })
		}
	}
	for _, e := range s.edits {
		b.Graph.Edit(func(w *dataplane.Wiring) error {
			if err := e.apply(w, added); err != nil {
				return e.position.Wrap(fmt.Errorf("%v: %w", e, err))
			}
			return nil
		})
	}
	return nil
}

// add adds the last of some parts, after the one before it.
func add(b *control.Build, n definition, parts []part) error {
	p := parts[len(parts)-1]
	spec, err := p.kind.Make(b, p.args)
	if err != nil {
		return err
	}
	spec.Name, spec.Help = p.name, cmp.Or(spec.Help, p.kind.Help)
	if spec.FailOpen = n.failOpen; n.failOpen && (len(spec.Edges) == 0 || spec.Edges[0] != dataplane.Onward()) {
		return fmt.Errorf("%s has no onward edge for packets to pass by", p.name)
	}
	if b.Graph.AddLoose(spec); len(parts) > 1 {
		b.Graph.Edit(func(w *dataplane.Wiring) error {
			return n.position.Wrap(w.Rewire(parts[len(parts)-2].name, "", p.name))
		})
	}
	return nil
}

func (e edit) apply(w *dataplane.Wiring, added map[string]ends) error {
	first := func(name string) string { return cmp.Or(added[name].first, name) }
	last := func(name string) string { return cmp.Or(added[name].last, name) }
	next := first(cmp.Or(e.next, dataplane.Discard))
	switch e.verb {
	case inserting:
		return w.Insert(first(e.node), last(e.node), dataplane.Place{Before: next, From: last(e.from), Interfaces: e.on})
	case rewiring:
		return w.Rewire(last(e.node), first(e.from), next)
	default:
		return w.Replace(first(e.node), next)
	}
}
