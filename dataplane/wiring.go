package dataplane

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"weft/vector"
)

// Discard is the node at which loose ends and removed nodes drop their packets.
const Discard = "graph-drop"

// onward stands for the node that a [Wiring] will choose.
const onward = "(onward)"

// Onward leads to whatever follows the place where the node is inserted.
func Onward() Target { return To(onward) }

// AddLoose adds a node that gets packets only through an [Graph.Edit].
func (g *Graph) AddLoose(spec Spec) {
	spec.loose = true
	g.Add(spec)
}

// Loose reports whether the node was added by [Graph.AddLoose].
func (s *Spec) Loose() bool { return s.loose }

// Edit has the wiring changed, once every feature has had its say.
func (g *Graph) Edit(edit func(*Wiring) error) { g.edits = append(g.edits, edit) }

// Wiring is a sound graph that is being edited.
type Wiring struct {
	vertices []*vertex
	byName   map[string]*vertex
	position map[*vertex]int    // in the running order, before any edit
	front    map[string]*vertex // what now gets the packets for a node
}

func discardSpec() Spec {
	return Spec{
		Name: Discard, Help: "Drops the packets of removed nodes and loose ends.", Entry: true,
		Edges: []Target{Drop("the graph ends here")}, New: Stateless(func(*Batch, []Row) {}),
	}
}

func (w *Wiring) find(names ...string) (found []*vertex, err error) {
	for _, name := range names {
		if w.byName[name] == nil {
			return nil, fmt.Errorf("there is no node %s in the graph", name)
		} else if w.byName[name].Incidental {
			return nil, fmt.Errorf("%s comes and goes with devices and workers, so no edit can name it", name)
		}
		found = append(found, w.byName[name])
	}
	return found, nil
}

// turn leads the edges of v that meet a condition to another node, and reports whether there were any.
func (v *vertex) turn(wanted func(*arc) bool, to *vertex) (turned bool) {
	for i := range v.edges {
		if a := &v.edges[i]; a.to != nil && wanted(a) {
			a.to, a.name, turned = to, to.Name, true
		}
	}
	return turned
}

// leadsTo reports whether an edge leads to a node, and would on any machine.
func (a *arc) leadsTo(node string) bool {
	return a.name == node && a.declared.rank >= a.declared.chain.Settled
}

// Rewire leads a node's edges to old, or its [Onward] edge if that is empty, to next.
func (w *Wiring) Rewire(node, old, next string) error {
	v, err := w.find(node, next)
	switch {
	case err != nil:
		return err
	case v[0].turn(func(a *arc) bool { return a.leadsTo(old) || old == "" && a.declared.name == onward }, v[1]):
		return w.check()
	case old == "":
		return fmt.Errorf("%s has no onward edge; name the edge by the node that it leads to", node)
	}
	return fmt.Errorf("%s has no edge to %s that can be edited", node, old)
}

// Replace leads every edge to a node to another.
func (w *Wiring) Replace(node, with string) error {
	v, err := w.find(node, with)
	if err != nil {
		return err
	} else if v[0].Kind == Input {
		return fmt.Errorf("%s is an input node, which gets no packets; rewire its edge", node)
	}
	for _, from := range w.vertices {
		from.turn(func(a *arc) bool { return a.to == v[0] }, v[1])
	}
	w.lead(v[0], v[1])
	return w.check()
}

// lead records that packets for one node now go to another.
func (w *Wiring) lead(old, next *vertex) {
	for name, v := range maps.Clone(w.front) {
		if v == old {
			w.front[name] = next
		}
	}
	if w.front[old.Name] == nil {
		w.front[old.Name] = next
	}
}

// Place is where nodes are inserted.
type Place struct {
	Before string
	// From, if set, limits it to the packets from that node, and Interfaces to those that came in by them.
	From       string
	Interfaces []vector.Interface
}

// Insert puts a run of loose nodes, from first to last, on the way to a node. Packets that go round
// a cycle to that node do not pass them again.
func (w *Wiring) Insert(first, last string, at Place) error {
	v, err := w.find(first, last, at.Before, cmp.Or(at.From, first))
	if err != nil {
		return err
	}
	entry, next := v[0], v[2]
	if at.Interfaces != nil {
		entry = &vertex{Spec: gateSpec(first+"/gate", first, Onward(), at.Interfaces)}
		entry.loose, entry.edges = true, []arc{{Target: To(next.Name), to: next}, {Target: To(first), to: v[0]}}
	}
	reached := false
	for _, from := range w.vertices {
		if at.From == "" || at.From == from.Name {
			back := !from.loose && !next.loose && w.position[from] >= w.position[next]
			reached = from.turn(func(a *arc) bool {
				return a.to == next && (!back || a.action == queue) && (at.From == "" || a.leadsTo(a.name))
			}, entry) || reached
		}
	}
	switch {
	case !reached && at.From != "":
		return fmt.Errorf("no edge that can be edited leads from %s to %s", at.From, at.Before)
	case !reached:
		return fmt.Errorf("no edge leads to %s", at.Before)
	case !v[1].turn(func(a *arc) bool { return a.declared.name == onward }, next):
		return fmt.Errorf("%s passes nothing onward, so it cannot be inserted; rewire an edge to it", last)
	case entry != v[0] && w.byName[entry.Name] != nil:
		return fmt.Errorf("there is already a node %s", entry.Name)
	case entry != v[0]:
		w.vertices, w.byName[entry.Name] = append(w.vertices, entry), entry
	}
	if at.From == "" {
		w.lead(next, entry)
	}
	return w.check()
}

// check finds the first edge that an edit has made unsound.
func (w *Wiring) check() error {
	for _, v := range w.vertices {
		for e, a := range v.edges {
			if a.to == nil || a.to == a.meant {
				continue
			}
			if err := v.checkEdge(Edge(e), a); err != nil {
				return fmt.Errorf("edge %d of %s %w", e, v.Name, err)
			}
			if a.to.loose || a.to.Entry {
				continue
			}
			if from := w.stranger(v, a, a.to, nil); from != nil {
				return fmt.Errorf("packets from %s would skip nodes that %s depends on; they can go on only to where they were going, "+
					"to a node of your own, to ethernet-input or to an interface's output", from.Name, a.to.Name)
			}
		}
	}
	return w.checkQueues()
}

// checkQueues finds a queue that would part a node from what it needs.
func (w *Wiring) checkQueues() error {
	for _, v := range w.vertices {
		for _, a := range v.edges {
			if a.action == hold && v.Slow == 0 {
				a.to = v
			} else if a.action != queue {
				continue
			}
			if needy := a.to.needy(map[*vertex]bool{}); needy != nil {
				return fmt.Errorf("%s queues packets, and so cannot stand before %s, which needs their %s from the same vector", v.Name, needy.Name, needy.Needs)
			}
		}
	}
	return nil
}

// needy returns a node that packets can reach from v before any has given what it needs.
func (v *vertex) needy(seen map[*vertex]bool) *vertex {
	if v.Needs != "" {
		return v
	} else if seen[v] || v.Gives != "" {
		return nil
	}
	seen[v] = true
	for _, a := range v.edges {
		if a.action == pass {
			if found := a.to.needy(seen); found != nil {
				return found
			}
		}
	}
	return nil
}

// stranger returns a node whose packets could take an edge of v, though they were not on their way to a given node.
func (w *Wiring) stranger(v *vertex, a arc, to *vertex, seen []*vertex) *vertex {
	switch {
	case a.meant == to, a.meant == nil && slices.Contains(seen, v):
		return nil
	case a.meant != nil || v.Kind == Input:
		return v
	}
	for _, from := range w.vertices {
		for _, before := range from.edges {
			if before.to != v {
				continue
			}
			if found := w.stranger(from, before, to, append(seen, v)); found != nil {
				return found
			}
		}
	}
	return nil
}
