package dataplane

import (
	"sync"
	"sync/atomic"

	"weft/vector"
)

const (
	// MaxHops bounds how often a packet may go round a cycle or through a queue.
	MaxHops = 32
	// handoffSize is the room from one worker to another.
	handoffSize = 2048
	// SpillSize is the room for packets that a worker has made and not yet taken up.
	SpillSize = 8192
	// tickEvery is how often, in nanoseconds, timers run while packets keep coming.
	tickEvery = 20_000
)

// Worker runs its own instance of the graph. One thread at a time may use it.
type Worker struct {
	batch    Batch
	engine   *Engine
	index    int
	instance *instance
	spill    *Queue
	inbox    []*Queue // by sender; the worker's own is spill
	totals   Totals
	busy     bool
	ticking  bool // a timer has work left
	tickedAt int64
	alarm    int64  // the earliest time that a timer has asked for
	handed   uint64 // a bit for each worker that has rows yet to be published to it
	watching bool   // there is a trace or a probe
	watcher  watcher
	leavers  leavers

	// The call in progress, for the node's requests and for clearing up after a panic.
	current   *step
	selection vector.Mask
	spillMark uint32
	polling   bool        // the rows in the vector are not yet counted as received
	rows      []Row       // the list of listed
	listed    vector.Mask // the selection that was last turned into a list
	rowSpace  [vector.Size]Row
	exitSpace [vector.Size]Row

	_        cacheLine
	mail     atomic.Pointer[visit]
	visiting sync.Mutex
	beats    atomic.Uint32 // goes up while the worker is well
	progress progress      // the watchdog's own
	bell     *Bell
}

// Step does one round: it takes up what was queued for the worker, polls each input once, and runs
// timers. Every packet has left the worker, or is held, when it returns. It reports whether there
// was anything to do.
func (w *Worker) Step(now int64) (busy bool) {
	w.busy = false
	w.batch.Now = max(w.batch.Now, now)
	w.adopt()
	for _, q := range w.inbox {
		if q.available() > 0 && w.load(q) {
			w.finish()
		}
	}
	for _, s := range w.instance.inputs {
		if w.leavers.count > 0 && s.vertex.Patient && w.batch.Now < w.leavers.until {
			continue
		}
		if w.batch.length, w.batch.depth = 0, 0; len(s.ahead) == 0 {
			w.guard(s, (*Worker).poll)
		} else if limit, room := w.batch.limit, w.leeway(s); room > 0 {
			w.batch.limit = min(limit, room)
			w.guard(s, (*Worker).poll)
			w.batch.limit = limit
		}
		w.finish()
	}
	// A busy round is followed by another, so timers need not take their share of each.
	if received := w.busy; !received || w.ticking || w.batch.Now-w.tickedAt >= tickEvery {
		w.busy, w.tickedAt, w.alarm = false, w.batch.Now, noAlarm
		for _, s := range w.instance.tickers {
			w.guard(s, (*Worker).tick)
		}
		w.ticking = w.busy
		w.finish()
		w.busy = w.busy || received
	}
	for _, s := range w.instance.slow {
		w.collect(s.slow)
	}
	return w.busy
}

// adopt switches to the published plan, between vectors.
func (w *Worker) adopt() {
	next := w.engine.plan.Load().instances[w.index]
	if next == w.instance {
		return
	}
	for s := range w.instance.nodes {
		if heir := next.node(s.vertex.id); s.held != nil && heir == nil {
			w.passOn(s.held, next.byName[s.vertex.Heir])
		} else if s.held != nil && heir.held != s.held {
			w.bequeath(s.held, heir)
		} else if s.slow != nil && (heir == nil || heir.slow != s.slow) {
			w.leavers = leavers{w.leavers.count + 1, w.batch.Now + int64(slowPatience)}
		}
	}
	for _, s := range next.slow {
		s.slow.step.Store(s)
	}
	if w.instance = next; w.watching {
		w.rewatch()
	}
	for s := range next.nodes {
		if s.Start != nil {
			w.guard(s, func(*Worker) { s.Start() })
		}
	}
}

// passOn queues the packets of a node that has left the graph for another, if there is one.
func (w *Worker) passOn(held *Queue, heir *step) {
	held.Publish()
	for range held.available() {
		if entry := held.take(); heir == nil || w.batch.Spilled() == SpillSize {
			w.dropOrphan(&entry.Packet)
		} else {
			entry.node = heir.vertex.id
			*w.spill.reserve() = *entry
		}
	}
}

// bequeath passes held packets to a node's successor, as far as that has room.
func (w *Worker) bequeath(held *Queue, heir *step) {
	held.Publish()
	for range held.available() {
		if entry := held.take(); heir.canHold() {
			*heir.held.reserve() = *entry
		} else {
			w.batch.Buffers.Free(entry.Buffer)
			w.totals.Dropped++
			heir.faults[queueFull].packets++
		}
	}
}

func (s *step) canHold() bool {
	return s.held != nil && int(s.held.tail-s.held.head) < s.vertex.Holds
}

// disownQueued marks the packets that wait for a node that has left the graph, since a later plan
// may give its id to another.
func (w *Worker) disownQueued() {
	for _, q := range w.inbox {
		for i := range q.available() {
			if entry := q.at(q.head + uint32(i)); w.instance.node(entry.node) == nil {
				entry.node = noNode
			}
		}
	}
}

// dropOrphan drops a packet whose node has left the graph.
func (w *Worker) dropOrphan(p *vector.Packet) {
	w.batch.Buffers.Free(p.Buffer)
	w.totals.Dropped++
	w.totals.orphans++
}

// load fills the vector from a queue, and reports whether there was anything in it.
func (w *Worker) load(q *Queue) bool {
	b := &w.batch
	n := min(q.available(), b.limit)
	if n == 0 {
		return false
	}
	if q != w.spill { // another worker may have had a newer plan; what spilled here belongs to this one
		w.adopt()
	}
	b.length, b.depth, w.busy = 0, 0, true
	for range n {
		entry := q.take()
		r, s := Row(b.length), w.instance.node(entry.node)
		if s == nil {
			w.dropOrphan(&entry.Packet)
			continue
		}
		b.Set(r, &entry.Packet)
		b.length++
		b.hops[r], b.depth = entry.hops, max(b.depth, entry.hops)
		if entry.trace != 0 {
			w.watcher.resume(r, entry.trace)
		}
		s.pending.Add(r)
		w.instance.markReady(s)
	}
	q.acknowledge()
	return true
}

// finish runs the vector to completion, and then whatever spilled from it.
func (w *Worker) finish() {
	for {
		for !w.guard(nil, (*Worker).run) {
		}
		if w.handed == 0 && w.spill.tail == w.spill.head {
			return
		}
		w.publishHandoffs()
		w.spill.Publish()
		if !w.load(w.spill) {
			return
		}
	}
}

func (w *Worker) publishHandoffs() {
	for i := 0; w.handed != 0; i, w.handed = i+1, w.handed>>1 {
		if other := w.engine.workers[i]; w.handed&1 != 0 && other != w && other.inbox[w.index].Publish() {
			other.bell.Ring()
		}
	}
}

func (w *Worker) tick() {
	if w.batch.depth = 0; !w.current.health.out.Load() {
		w.current.Tick(&w.batch)
	}
}

// Inject calls do as if it were the named node's Tick, so that it can emit packets, and runs them
// to completion. It is for use during a visit, and reports whether there is such a node.
func (w *Worker) Inject(node string, do func(*Batch)) bool {
	for s := range w.instance.nodes {
		if s.vertex.Name == node {
			w.batch.depth = 0
			w.guard(s, func(w *Worker) { do(&w.batch) })
			w.finish()
			return true
		}
	}
	return false
}

// Index returns the worker's number, from 0.
func (w *Worker) Index() int { return w.index }

// Now returns the worker's clock.
func (w *Worker) Now() int64 { return w.batch.Now }
