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
	edits   []func(*Wiring) error
}

type hook struct {
	key  uint32
	to   Target
	edge Edge // within one vertex
}

type member struct {
	chain Chain
	rank  Rank
	node  string
	entry string // the node itself, or the gate before it
}

// Add adds a node.
func (g *Graph) Add(spec Spec) { g.specs = append(g.specs, spec) }

// Amend changes the nodes that have been added since there were so many, and returns how many there are.
func (g *Graph) Amend(since int, change func(*Spec)) int {
	for i := since; i < len(g.specs); i++ {
		change(&g.specs[i])
	}
	return len(g.specs)
}

// Hook gives every node that dispatches at the point an edge for the key. Keys that lead to
// the same node share an edge, so that their rows stay together.
func (g *Graph) Hook(point Point, key uint32, to Target) {
	if g.hooks == nil {
		g.hooks = map[Point][]hook{}
	}
	g.hooks[point] = append(g.hooks[point], hook{key: key, to: to})
}

// Join puts a node into a chain. The node passes rows on by Along(chain, rank).
func (g *Graph) Join(chain Chain, rank Rank, node string) {
	g.members = append(g.members, member{chain, rank, node, node})
}

// JoinFor is like Join, but only packets that came in by one of the interfaces visit the node.
func (g *Graph) JoinFor(chain Chain, rank Rank, node string, interfaces []vector.Interface) {
	gate := chain.Name + "/" + node
	g.Add(gateSpec(gate, node, Along(chain, rank), interfaces))
	g.members = append(g.members, member{chain, rank, node, gate})
}

func gateSpec(name, node string, others Target, interfaces []vector.Interface) Spec {
	const bypass, enter Edge = 0, 1
	var edges vector.PerInterface[Edge]
	for _, i := range interfaces {
		*edges.At(i) = enter
	}
	return Spec{
		Name: name, Incidental: true,
		Help:  "Lets into " + node + " the packets of the interfaces that use it.",
		Edges: []Target{bypass: others, enter: To(node)},
		New: Stateless(func(b *Batch, rows []Row) {
			for _, r := range rows {
				b.Next[r] = *edges.At(b.In[r])
			}
		}),
	}
}

// vertex is a validated node, with its hooks turned into edges and every edge resolved.
type vertex struct {
	Spec
	edges []arc
	hooks []hook // their edges follow the declared ones
	id    nodeID
}

type arc struct {
	Target
	to       *vertex // for edges that lead to a node
	declared Target
	meant    *vertex // where it led before any edit, unless it was left open
	id       nodeID  // for queued ones
}

// validate resolves the graph, or says all that is wrong with it.
func (g *Graph) validate() (*Wiring, error) {
	specs := g.specs
	if len(g.edits) > 0 || slices.ContainsFunc(specs, func(s Spec) bool { return s.loose }) {
		specs = append(slices.Clip(specs), discardSpec())
	}
	var faults []error
	fault := func(node string, err error) {
		if err != nil {
			faults = append(faults, fmt.Errorf("node %q: %w", node, err))
		}
	}
	byName := map[string]*vertex{}
	vertices := make([]*vertex, len(specs))
	for i, spec := range specs {
		vertices[i] = &vertex{Spec: spec, hooks: slices.Clone(g.hooks[spec.Dispatch])}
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
		for e, t := range g.targets(v) {
			a := arc{Target: t, declared: t}
			if a.name = g.resolve(t); t.action == pass || t.action == queue {
				a.to, a.meant = byName[a.name], byName[a.name]
			}
			if t.name == onward && v.loose {
				a.to, a.name = byName[Discard], Discard
			}
			if err := v.checkEdge(Edge(e), a); err != nil {
				fault(v.Name, fmt.Errorf("edge %d %w", e, err))
			}
			v.edges = append(v.edges, a)
		}
	}
	w := &Wiring{vertices: vertices, byName: byName, position: map[*vertex]int{}, front: map[string]*vertex{}}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	} else if err := w.checkQueues(); err != nil {
		return nil, err
	}
	for i, v := range reversePostorder(vertices) {
		w.position[v] = i
	}
	for _, edit := range g.edits {
		if err := edit(w); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// targets lists a node's own edges, then those of its hooks. What a slow node passes on is queued,
// and a last edge leads into its own queue.
func (g *Graph) targets(v *vertex) []Target {
	targets := slices.Clone(v.Edges)
	shared := map[Target]Edge{}
	for i, h := range v.hooks {
		end := Target{action: h.to.action, name: g.resolve(h.to)}
		if _, known := shared[end]; !known {
			shared[end], targets = Edge(len(targets)), append(targets, h.to)
		}
		v.hooks[i].edge = shared[end]
	}
	if v.Slow == 0 {
		return targets
	}
	for i, t := range targets {
		if t.action == pass {
			targets[i] = Queued(t)
		}
	}
	return append(targets, Hold())
}

// resolve returns the name of the node that a target leads to.
func (g *Graph) resolve(t Target) string {
	if t.chain == (Chain{}) {
		return t.name
	}
	for _, m := range g.members {
		if m.chain == t.chain && m.rank > t.rank {
			return m.entry
		}
	}
	return t.chain.End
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
	case v.Slow > PushBack, v.Slow != 0 && v.Kind == Input:
		return errors.New("it is slow in no known way, or is a slow input")
	case v.Slow != 0 && slices.ContainsFunc(v.Edges, func(t Target) bool { return t.action == wait || t.action == hold || t.action == sent }):
		return errors.New("a slow node can only pass on, consume and drop")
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
