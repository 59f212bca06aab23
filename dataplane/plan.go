package dataplane

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"

	"weft/vector"
)

// Plan is a validated graph with one instance for each worker.
type Plan struct {
	slots     []slot
	ids       map[string]nodeID
	instances []*instance
	log       *slog.Logger
	previous  *Plan // until this one is published or discarded
}

// nodeID names a node in a queue. It stays the same from plan to plan.
type nodeID uint16

const (
	noNode nodeID = math.MaxUint16
	// maxNodes leaves ids for two plans that have no node in common.
	maxNodes = math.MaxUint16 / 2
)

// instance is one worker's part of a plan.
type instance struct {
	steps   []step
	ready   []uint64 // a bit for each step that has rows pending
	byID    []*step  // without the inputs, which cannot be given rows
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
	held    *Queue // nil unless the node declares room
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
	p := &Plan{previous: e.plan.Load(), slots: order(vertices), log: e.log}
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

// losesNodesTo reports whether any of the plan's nodes is missing from the next.
func (p *Plan) losesNodesTo(next *Plan) bool {
	for name := range p.ids {
		if _, stays := next.ids[name]; !stays {
			return true
		}
	}
	return false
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
		if highest = max(highest, int(slot.id)+1); slot.Kind != Input {
			in.byID[slot.id] = s
		}
		if s.ledger = previous.ledgers[slot.Name]; s.ledger == nil {
			s.ledger = newLedger()
		}
		if old := previous.node(slot.id); old != nil && old.vertex.Holds == slot.Holds {
			s.held = old.held
		} else if slot.Holds > 0 {
			s.held = NewQueue(slot.Holds)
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

// node returns the step that takes rows queued under the id, or nil.
func (in *instance) node(id nodeID) *step {
	if int(id) >= len(in.byID) {
		return nil
	}
	return in.byID[id]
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
				p.release(key, state)
			}
		}
	}
}

// release contains a panic, which would otherwise leave a change half made.
func (p *Plan) release(name string, state State) {
	defer func() {
		if cause := recover(); cause != nil {
			p.log.Error("state panicked on release", "state", name, "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	state.Release()
}
