package dataplane

import (
	"errors"
	"fmt"

	"weft/vector"
)

// Plan is a validated graph with one instance for each worker.
type Plan struct {
	slots     []slot
	ids       map[string]nodeID
	instances []*instance
	previous  *Plan // until this one is published or discarded
}

// nodeID names a node in a queue. It stays the same from plan to plan.
type nodeID uint16

// instance is one worker's part of a plan.
type instance struct {
	steps   []step
	ready   []uint64 // a bit for each step that has rows pending
	byID    []*step
	inputs  []*step
	tickers []*step
	wakeOn  []int
	ledgers map[string]*ledger
	states  map[string]State
}

// step is a slot of the running order, on one worker.
type step struct {
	Node
	*ledger
	pending vector.Mask
	exits   []exit
	index   int
	loops   *step // the node to go back to, if this step is the end of its loop
	vertex  *vertex
}

// exit is an edge, ready to be taken.
type exit struct {
	action action
	back   bool   // it closes a cycle, and so costs a hop
	node   nodeID // where a queued row goes
	to     *step
	tally  *tally
}

// Plan validates a graph, initialises its nodes and orders them. Nothing that runs is touched. The
// plan must be published or discarded before the next is made.
func (e *Engine) Plan(g *Graph) (*Plan, error) {
	vertices, err := g.validate()
	if err != nil {
		return nil, err
	}
	p := &Plan{previous: e.plan.Load(), slots: order(vertices)}
	p.number(vertices)
	for _, w := range e.workers {
		if err := p.instantiate(w); err != nil {
			p.Discard()
			return nil, err
		}
	}
	return p, nil
}

// number keeps each node's id, and gives new nodes ids that rows still in a queue cannot carry.
func (p *Plan) number(vertices []*vertex) {
	taken := map[nodeID]bool{}
	for _, id := range p.previous.ids {
		taken[id] = true
	}
	p.ids = map[string]nodeID{}
	var next nodeID
	for _, v := range vertices {
		id, known := p.previous.ids[v.Name]
		if !known {
			for taken[next] {
				next++
			}
			id, taken[next] = next, true
		}
		v.id, p.ids[v.Name] = id, id
	}
}

func (p *Plan) instantiate(w *Worker) error {
	previous := p.previous.instances[w.index]
	in := newInstance(len(p.slots))
	in.byID = make([]*step, len(p.ids)+len(p.previous.ids)+len(previous.byID))
	p.instances = append(p.instances, in)
	loopEnds := map[*vertex]*step{}
	highest := 0
	for i, slot := range p.slots {
		s := &in.steps[i]
		s.index, s.vertex = i, slot.vertex
		if slot.endsLoop {
			s.loops, loopEnds[slot.vertex] = in.byID[slot.id], s
			continue
		}
		in.byID[slot.id], highest = s, max(highest, int(slot.id)+1)
		if s.ledger = previous.ledgers[slot.Name]; s.ledger == nil {
			s.ledger = newLedger(slot.Holds)
		}
		in.ledgers[slot.Name] = s.ledger
		setup := &Setup{Worker: w.index, Workers: len(w.engine.workers), Seed: w.engine.seed,
			worker: w, vertex: slot.vertex, previous: previous.states, states: in.states}
		if err := in.start(s, setup); err != nil {
			return fmt.Errorf("node %q: %w", slot.Name, err)
		}
	}
	in.byID = in.byID[:highest]
	for s := range in.nodes {
		in.wire(s, loopEnds)
	}
	return nil
}

func newInstance(steps int) *instance {
	return &instance{
		steps: make([]step, steps), ready: make([]uint64, (steps+63)/64),
		ledgers: map[string]*ledger{}, states: map[string]State{},
	}
}

func (in *instance) start(s *step, setup *Setup) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its New function panicked: %v", cause)
		}
	}()
	if s.Node, err = s.vertex.New(setup); err != nil {
		return err
	}
	switch input := s.vertex.Kind == Input; {
	case input && s.Poll == nil:
		return errors.New("an input node needs a Poll function")
	case !input && s.Process == nil:
		return errors.New("it needs a Process function")
	case input:
		in.inputs = append(in.inputs, s)
	}
	if s.Tick != nil {
		in.tickers = append(in.tickers, s)
	}
	in.wakeOn = append(in.wakeOn, s.WakeOn...)
	return nil
}

func (in *instance) wire(s *step, loopEnds map[*vertex]*step) {
	for _, a := range s.vertex.edges {
		x := exit{action: a.action, tally: s.tally(a.Target)}
		switch a.action {
		case pass:
			x.to = in.byID[a.to.id]
			if x.back = x.to.index <= s.index; x.back {
				x.to = loopEnds[a.to]
			}
		case wait:
			x.to = loopEnds[s.vertex]
		case queue:
			x.node = a.to.id
		default:
		}
		s.exits = append(s.exits, x)
	}
}

// nodes yields the steps that are nodes, in running order.
func (in *instance) nodes(yield func(*step) bool) {
	for i := range in.steps {
		if s := &in.steps[i]; s.loops == nil && !yield(s) {
			return
		}
	}
}

// Discard releases what was made for a plan that will not be published.
func (p *Plan) Discard() { p.releaseUnless(p.previous) }

// releaseUnless releases the state that the other plan does not share.
func (p *Plan) releaseUnless(other *Plan) {
	for i, in := range p.instances {
		for key, state := range in.states {
			if _, shared := other.instances[i].states[key]; !shared {
				state.Release()
			}
		}
	}
}
