package dataplane

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Overflow says what happens when a slow node's queue is full.
type Overflow uint8

const (
	// DropAndCount drops what does not fit.
	DropAndCount Overflow = iota + 1
	// PushBack also has the inputs before it wait, those that are [Spec.Patient].
	PushBack
)

func (o Overflow) String() string { return [...]string{"", "drop", "push-back"}[o] }

// slowQueue is one worker's packets for a slow node. They stay in place while a goroutine works on
// them, and the worker then takes them back in order.
type slowQueue struct {
	*Queue
	worker  *Worker
	size    int
	exits   []*exit // by entry
	worked  atomic.Uint32
	step    atomic.Pointer[step] // whose Work is called
	working sync.Mutex           // held during each call
	bell    *Bell
	closing atomic.Bool
	running sync.WaitGroup

	progress progress // the watchdog's own
}

func newSlowQueue(w *Worker, s *step) (*slowQueue, error) {
	bell, err := NewBell()
	if err != nil {
		return nil, err
	}
	q := &slowQueue{Queue: NewQueue(s.vertex.Holds), worker: w, size: s.vertex.Holds, bell: bell}
	q.exits = make([]*exit, len(q.entries))
	q.step.Store(s)
	q.running.Go(func() {
		for bell.Arm(true); !q.closing.Load(); bell.Arm(true) {
			q.workOff()
			bell.Wait(nil, time.Hour)
		}
	})
	return q, nil
}

func (q *slowQueue) close() {
	q.closing.Store(true)
	q.bell.Ring()
	q.running.Wait()
	q.bell.Close()
}

// workOff works until nothing waits.
func (q *slowQueue) workOff() {
	for q.workOnce() {
		q.worker.bell.Ring()
	}
}

func (q *slowQueue) workOnce() bool {
	q.working.Lock()
	defer q.working.Unlock()
	next := q.worked.Load()
	if next == q.pushed.Load() {
		return false
	}
	s, outcome := q.step.Load(), &q.exits[int(next)%len(q.exits)]
	defer q.worked.Store(next + 1)
	defer func() {
		if cause := recover(); cause != nil {
			*outcome = &exit{action: drop, tally: s.faults[panicked]}
			q.worker.report(s, fmt.Sprint(cause))
		}
	}()
	p := &q.at(next).Packet
	if edge := s.Work(p, q.worker.engine.pool.Bytes(p.Start, p.End)); int(edge) < len(s.exits)-1 { // the last is the queue itself
		*outcome = &s.exits[edge]
	} else {
		*outcome = &exit{action: drop, tally: s.faults[noSuchEdge]}
	}
	return true
}

// collect sets the goroutine going, and sends on their way the packets that it has finished.
func (w *Worker) collect(q *slowQueue) {
	if published := q.Publish(); !w.engine.threaded { // stepped by hand, a worker has no device to keep waiting
		q.workOff()
	} else if published {
		q.bell.Ring()
	}
	w.takeBack(q)
}

func (w *Worker) takeBack(q *slowQueue) {
	for q.head != q.worked.Load() {
		x, entry := q.exits[int(q.head)%len(q.exits)], q.at(q.head)
		switch {
		case x.action == consume:
			w.totals.Consumed++
		case x.action == drop:
			w.totals.Dropped++
		case entry.hops >= MaxHops:
			x = &exit{tally: q.step.Load().faults[hopLimit]}
			w.totals.Dropped++
		default:
			onward := w.spill.reserve()
			if onward == nil {
				w.finish()
				continue
			}
			*onward = queued{Packet: entry.Packet, trace: entry.trace, node: x.node, hops: entry.hops + 1}
		}
		if w.watching {
			w.watchAlone(q.step.Load(), x.tally, entry)
		}
		if x.tally.packets++; x.action != queue {
			w.batch.Buffers.Free(entry.Buffer)
		}
		q.take()
		q.acknowledge()
		w.busy = true
	}
	w.finish()
}

// slowAhead returns the queues that an input's packets can reach.
func (in *instance) slowAhead(input *vertex) (ahead []*step) {
	seen := map[*vertex]bool{input: true}
	for todo := []*vertex{input}; len(todo) > 0 && len(in.slow) > 0; todo = todo[1:] {
		for _, a := range todo[0].edges {
			if a.to != nil && !seen[a.to] {
				seen[a.to], todo = true, append(todo, a.to)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(in.slow), func(s *step) bool { return !seen[s.vertex] })
}

// leeway returns how many packets an input may add so that, wherever they gather, no queue that
// pushes back overflows.
func (w *Worker) leeway(input *step) int {
	room, queued := math.MaxInt, 0
	for _, s := range input.ahead {
		if queued += int(s.slow.tail - s.slow.head); s.vertex.Slow == PushBack && input.vertex.Patient || !w.engine.threaded {
			room = min(room, s.slow.size)
		}
	}
	return max(room-queued, 0)
}

// leavers counts a worker's slow nodes that have left the graph with work unfinished. Patient inputs
// wait for them, up to a time, or new packets would overtake theirs and take their room in later queues.
type leavers struct {
	count int
	until int64
}

// handOver has the next plan's nodes take over the slow queues that go on, and empties the others.
// After that, nothing calls into this plan.
func (p *Plan) handOver(next *Plan) {
	for i, in := range p.instances {
		for _, s := range in.slow {
			q := s.slow
			if heir := next.instances[i].node(s.vertex.id); heir != nil && heir.slow == q {
				q.working.Lock()   // for the call in progress
				q.working.Unlock() //nolint:staticcheck // waiting is the point
				continue
			}
			q.close()
			q.workOff()
			q.worker.engine.Visit(i, func(w *Worker) {
				w.collect(q)
				w.leavers.count--
			})
		}
	}
}
