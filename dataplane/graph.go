package dataplane

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"weft/vector"
)

// Graph collects nodes and the ways between them. The zero value is empty.
type Graph struct {
	specs   []Spec
	hooks   map[Point][]hook
	members []member
}

type hook struct {
	key uint32
	to  Target
}

type member struct {
	chain Chain
	rank  Rank
	node  string
	entry string // the node itself, or the gate before it
}

// Add adds a node.
func (g *Graph) Add(spec Spec) { g.specs = append(g.specs, spec) }

// Hook gives every node that dispatches at the point an edge for the key.
func (g *Graph) Hook(point Point, key uint32, to Target) {
	if g.hooks == nil {
		g.hooks = map[Point][]hook{}
	}
	g.hooks[point] = append(g.hooks[point], hook{key, to})
}

// Join puts a node into a chain. The node passes rows on by Along(chain, rank).
func (g *Graph) Join(chain Chain, rank Rank, node string) {
	g.members = append(g.members, member{chain, rank, node, node})
}

// JoinFor is like Join, but only packets that came in by one of the interfaces visit the node.
func (g *Graph) JoinFor(chain Chain, rank Rank, node string, interfaces []vector.Interface) {
	const bypass, enter Edge = 0, 1
	var edges vector.PerInterface[Edge]
	for _, i := range interfaces {
		*edges.At(i) = enter
	}
	gate := chain.Name + "/" + node
	g.Add(Spec{
		Name:  gate,
		Help:  "Lets into " + node + " the packets of the interfaces that use it.",
		Edges: []Target{bypass: Along(chain, rank), enter: To(node)},
		New: Stateless(func(b *Batch, rows []Row) {
			for _, r := range rows {
				b.Next[r] = *edges.At(b.In[r])
			}
		}),
	})
	g.members = append(g.members, member{chain, rank, node, gate})
}

// vertex is a validated node, with its hooks turned into edges and every edge resolved.
type vertex struct {
	Spec
	edges []arc
	hooks []hook // they follow the declared edges, in this order
	id    nodeID
}

type arc struct {
	Target
	to *vertex // for edges that lead to a node
}

// validate resolves the graph, or says all that is wrong with it.
func (g *Graph) validate() ([]*vertex, error) {
	if len(g.specs) > maxNodes {
		return nil, fmt.Errorf("a graph has at most %d nodes, not %d", maxNodes, len(g.specs))
	}
	var faults []error
	fault := func(node string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("node %q: %w", node, err))
		}
	}
	byName := map[string]*vertex{}
	vertices := make([]*vertex, len(g.specs))
	for i, spec := range g.specs {
		vertices[i] = &vertex{Spec: spec, hooks: g.hooks[spec.Dispatch]}
		if byName[spec.Name] != nil {
			fault(spec.Name, errors.New("there is another node of this name"))
		}
		byName[spec.Name] = vertices[i]
		fault(spec.Name, vertices[i].check())
	}

	slices.SortStableFunc(g.members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.chain.Name, b.chain.Name), cmp.Compare(a.rank, b.rank))
	})
	for i, m := range g.members {
		if byName[m.node] == nil {
			fault(m.node, fmt.Errorf("it joins chain %q but is not in the graph", m.chain.Name))
		}
		if m.rank <= 0 {
			fault(m.node, fmt.Errorf("its rank in chain %q must be above 0", m.chain.Name))
		}
		if previous := g.members[max(i-1, 0)]; i > 0 && previous.chain == m.chain && previous.rank == m.rank {
			fault(m.node, fmt.Errorf("rank %d of chain %q is taken by %q", m.rank, m.chain.Name, previous.node))
		}
	}

	for _, v := range vertices {
		targets := slices.Clone(v.Edges)
		for _, h := range v.hooks {
			targets = append(targets, h.to)
		}
		for e, t := range targets {
			if t.chain != (Chain{}) {
				t.name = g.successor(t.chain, t.rank)
			}
			a := arc{Target: t}
			if t.action == pass || t.action == queue {
				a.to = byName[t.name]
			}
			if err := v.checkEdge(Edge(e), a); err != nil {
				fault(v.Name, fmt.Errorf("edge %d %w", e, err))
			}
			v.edges = append(v.edges, a)
		}
	}
	return vertices, errors.Join(faults...)
}

func (g *Graph) successor(chain Chain, after Rank) string {
	for _, m := range g.members {
		if m.chain == chain && m.rank > after {
			return m.entry
		}
	}
	return chain.End
}

func (v *vertex) check() error {
	switch edges := len(v.Edges) + len(v.hooks); {
	case v.Name == "":
		return errors.New("it has no name")
	case v.Kind > Output:
		return fmt.Errorf("there is no kind %d", v.Kind)
	case v.New == nil:
		return errors.New("it has no New function")
	case len(v.Edges) == 0:
		return errors.New("it has no edge 0")
	case edges > math.MaxUint16:
		return fmt.Errorf("it has %d edges, and at most %d are possible", edges, math.MaxUint16)
	}
	keys := map[uint32]string{}
	for _, h := range v.hooks {
		if other, taken := keys[h.key]; taken {
			return fmt.Errorf("key %d of %q is hooked to both %q and %q", h.key, v.Dispatch, other, h.to.name)
		}
		keys[h.key] = h.to.name
	}
	return nil
}

func (v *vertex) checkEdge(e Edge, a arc) error {
	switch {
	case a.action == undeclared:
		return errors.New("is not declared")
	case a.action == drop && a.name == "":
		return errors.New("drops without a reason")
	case a.action == sent && (e == 0 || v.Kind != Output):
		return errors.New("cannot send: only an output node can, and not by edge 0")
	case a.action == hold && v.Holds <= 0:
		return errors.New("holds packets, but the node declares no room for them")
	case (a.action == hold || a.action == wait) && v.Kind == Input:
		return errors.New("would bring packets back to an input node")
	case a.action != pass && a.action != queue:
		return nil
	case a.to == nil:
		return fmt.Errorf("leads to %q, which is not in the graph", a.name)
	case a.to.Kind == Input:
		return fmt.Errorf("leads to %q, which is an input node", a.name)
	case v.Kind == Output:
		return fmt.Errorf("leads to %q, but nothing may follow an output node", a.name)
	}
	return nil
}

// label names an edge in counters, traces and listings.
func (t Target) label() string {
	switch t.action {
	case drop:
		return "drop: " + t.name
	case queue:
		return "queue: " + t.name
	case pass:
		return t.name
	}
	return [...]string{wait: "wait", hold: "hold", consume: "consumed", sent: "sent"}[t.action]
}
