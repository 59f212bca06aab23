package dataplane

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"

	"weft/vector"
)

// Plan is a validated graph with one instance for each worker.
type Plan struct {
	slots     []slot
	places    map[address]place
	columns   map[stateKey]column
	instances []*instance
	log       *slog.Logger
	previous  *Plan // until this one is published or discarded
}

// instance is one worker's part of a plan.
type instance struct {
	steps   []step
	ready   []uint64 // a bit for each step that has rows pending
	byName  map[string]*step
	byID    []*step // without the inputs, which cannot be given rows
	inputs  []*step
	tickers []*step
	slow    []*step
	columns []column
	wakeOn  []int
	ledgers map[string]*ledger
	states  map[stateKey]State
}

// step is a slot of the running order, on one worker.
type step struct {
	Node
	*ledger
	pending vector.Mask
	exits   []exit
	held    *Queue // nil unless the node declares room
	slow    *slowQueue
	ahead   []*step // of an input, the slow nodes that its packets can reach
	picksUp bool    // a trace starts here
	probed  probeSet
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
	wiring, err := g.validate()
	if err != nil {
		return nil, err
	}
	p := &Plan{previous: e.plan.Load(), slots: order(wiring.vertices), columns: map[stateKey]column{}, log: e.log}
	if err := p.number(g, wiring); err != nil {
		return nil, err
	}
	for _, w := range e.workers {
		if err := p.instantiate(w); err != nil {
			p.Discard()
			return nil, err
		}
	}
	for _, in := range p.instances {
		in.columns = slices.Collect(maps.Values(p.columns))
	}
	return p, nil
}

func (p *Plan) instantiate(w *Worker) error {
	previous := p.previous.instances[w.index]
	in := newInstance(len(p.slots))
	p.instances = append(p.instances, in)
	steps, loopEnds := map[*vertex]*step{}, map[*vertex]*step{}
	for i, slot := range p.slots {
		s := &in.steps[i]
		s.index, s.vertex = i, slot.vertex
		if slot.endsLoop {
			s.loops, loopEnds[slot.vertex] = steps[slot.vertex], s
			continue
		}
		steps[slot.vertex], in.byName[slot.Name] = s, s
		if s.ledger = previous.ledgers[slot.Name]; s.ledger == nil {
			s.ledger = newLedger()
			if w.index > 0 {
				s.health = p.instances[0].ledgers[slot.Name].health
			}
		}
		in.ledgers[slot.Name] = s.ledger
		err := in.makeRoom(w, s, previous.node(slot.id))
		if err == nil {
			err = in.start(s, &Setup{Worker: w.index, Workers: len(w.engine.workers), Seed: w.engine.seed,
				worker: w, plan: p, vertex: slot.vertex, held: s.held, previous: previous.states, states: in.states})
		}
		if err != nil {
			return fmt.Errorf("node %q: %w", slot.Name, err)
		}
	}
	for _, place := range p.places {
		if in.byID = append(in.byID, make([]*step, max(int(place.id)+1-len(in.byID), 0))...); place.at.Kind != Input {
			in.byID[place.id] = steps[place.at]
		}
	}
	for s := range in.nodes {
		s.wire(steps, loopEnds)
	}
	for _, s := range in.inputs {
		s.ahead = in.slowAhead(s.vertex)
	}
	return nil
}

// makeRoom gives a node the queue that it declares, which is its predecessor's if that is alike.
func (in *instance) makeRoom(w *Worker, s, old *step) (err error) {
	switch v := s.vertex; {
	case old != nil && old.vertex.Holds == v.Holds && (old.slow == nil) == (v.Slow == 0):
		s.held, s.slow = old.held, old.slow
	case v.Slow != 0:
		s.slow, err = newSlowQueue(w, s)
	case v.Holds > 0:
		s.held = NewQueue(v.Holds)
	}
	if s.slow != nil {
		in.slow = append(in.slow, s)
	}
	return err
}

func newInstance(steps int) *instance {
	return &instance{
		steps: make([]step, steps), ready: make([]uint64, (steps+63)/64),
		byName: map[string]*step{}, ledgers: map[string]*ledger{}, states: map[stateKey]State{},
	}
}

func (in *instance) start(s *step, setup *Setup) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its New function panicked: %v", cause)
		}
	}()
	if setup.worker.engine.dry && (s.vertex.Kind == Input || s.slow != nil) {
		s.Node = Node{Poll: func(*Batch) {}, Work: func(*vector.Packet, []byte) Edge { return 0 }}
	} else if s.Node, err = s.vertex.New(setup); err != nil {
		return err
	}
	switch input := s.vertex.Kind == Input; {
	case input && s.Poll == nil:
		return errors.New("an input node needs a Poll function")
	case s.slow != nil && s.Work == nil:
		return errors.New("a slow node needs a Work function")
	case s.slow != nil:
		s.Process = func(b *Batch, rows []Row) {
			for _, r := range rows {
				b.Next[r] = Edge(len(s.exits) - 1)
			}
		}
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

func (s *step) wire(steps, loopEnds map[*vertex]*step) {
	for _, a := range s.vertex.edges {
		x := exit{action: a.action, tally: s.tally(a.Target)}
		switch a.action {
		case pass:
			x.to = steps[a.to]
			if x.back = x.to.index <= s.index; x.back {
				x.to = loopEnds[a.to]
			}
		case wait:
			x.to = loopEnds[s.vertex]
		case queue:
			x.node = a.id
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
func (p *Plan) Discard() {
	for _, in := range p.instances {
		for _, s := range in.slow {
			if s.slow.step.Load() == s { // it was made for this plan
				s.slow.close()
			}
		}
	}
	p.releaseUnless(p.previous)
}

// releaseUnless releases the state that the other plan does not share.
func (p *Plan) releaseUnless(other *Plan) {
	for i, in := range p.instances {
		for key, state := range in.states {
			if _, shared := other.instances[i].states[key]; !shared {
				p.release(key.name, state)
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
