package dataplane

import (
	"fmt"
	"math"
)

// nodeID says where a queued packet is going. It stands for an address, and is the same from plan to plan.
type nodeID uint16

const (
	noNode nodeID = math.MaxUint16
	// maxNodes leaves ids for two plans that have none in common.
	maxNodes = math.MaxUint16 / 2
)

// address is a node, or else an edge of one. A packet that is queued under an edge follows that
// wherever a later plan leads it, and so is not lost with a node that has been taken out.
type address struct {
	from string
	to   Target // as declared
}

// place is what an address means in one plan.
type place struct {
	id nodeID
	at *vertex
	// otherwise is where it leads once its own node has left the graph.
	otherwise Target
}

func addressOf(node string) address { return address{to: To(node)} }

// number keeps each address's id, and gives new ones ids that rows still in a queue cannot carry.
func (p *Plan) number(g *Graph, w *Wiring) error {
	taken := map[nodeID]bool{}
	for _, old := range p.previous.places {
		taken[old.id] = true
	}
	p.places = map[address]place{}
	var next nodeID
	add := func(key address, at *vertex, otherwise Target) nodeID {
		old, known := p.places[key]
		if !known {
			old, known = p.previous.places[key]
		}
		for !known && next < noNode {
			old.id, known = next, !taken[next]
			next++
		}
		p.places[key] = place{old.id, at, otherwise}
		return old.id
	}
	for _, v := range w.vertices {
		v.id = add(addressOf(v.Name), v, Target{})
		for i := range v.edges {
			if a := &v.edges[i]; a.action == queue && a.declared.name == onward {
				a.id = add(address{v.Name, a.declared}, a.to, To(a.name))
			} else if a.action == queue {
				a.id = add(address{v.Name, a.declared}, a.to, a.declared)
			}
		}
	}
	if len(p.places) > maxNodes {
		return fmt.Errorf("a graph has at most %d nodes and queued edges, not %d", maxNodes, len(p.places))
	}
	for key, old := range p.previous.places {
		name := g.resolve(old.otherwise)
		if _, stays := p.places[key]; stays || w.byName[name] == nil || len(p.places) == maxNodes {
			continue
		}
		if old.at = w.front[name]; old.at == nil {
			old.at = w.byName[name]
		}
		p.places[key] = old
	}
	return nil
}

// losesPlacesTo reports whether any of the plan's addresses is missing from the next.
func (p *Plan) losesPlacesTo(next *Plan) bool {
	for key := range p.places {
		if _, stays := next.places[key]; !stays {
			return true
		}
	}
	return false
}
