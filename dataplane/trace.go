package dataplane

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"weft/vector"
)

const (
	// MaxTraced is the most packets in one trace.
	MaxTraced = 10000
	// maxUndecided is how many packets can be followed at once without being known to be wanted.
	maxUndecided = 8192
)

// Trace says which packets to follow.
type Trace struct {
	// Node is where they are picked up; at every input if it is empty.
	Node string
	// Select, if set, makes for each worker the function that narrows the rows that are picked up.
	Select func() func(*vector.Vector, []Row) []Row
	// Packets is how many to keep, and Dropped keeps only those that end in a drop.
	Packets int
	Dropped bool
	// Ended, if set, is shown every packet's steps, on the worker where it ends, and none is kept.
	Ended func([]TraceStep)
}

// traceID numbers a journey. Each trace has a range of its own, since packets of an earlier one may
// still be held. 0 is a packet that is not traced.
type traceID uint32

// trace is what all workers share of a trace.
type trace struct {
	Trace
	base     traceID // its ids follow this one
	journeys []journey
	kept     atomic.Int64
	missed   atomic.Uint64
}

// tracer records on one worker.
type tracer struct {
	*trace
	narrow   func(*vector.Vector, []Row) []Row
	followed vector.Mask
	of       [vector.Size]uint16 // the journey of each row that is followed
}

// StartTrace discards the last trace, and starts another.
func (e *Engine) StartTrace(t Trace) error {
	if t.Ended == nil && (t.Packets < 1 || t.Packets > MaxTraced) {
		return fmt.Errorf("a trace follows 1 to %d packets, not %d", MaxTraced, t.Packets)
	}
	if _, ok := e.plan.Load().places[addressOf(t.Node)]; t.Node != "" && !ok {
		return fmt.Errorf("there is no node %q in the graph", t.Node)
	}
	room := t.Packets
	if t.Dropped || t.Ended != nil {
		room += min(maxUndecided, e.pool.Slots())
	}
	e.setTrace(&trace{Trace: t, base: traceID(e.traces.Add(1) << 16), journeys: make([]journey, room)})
	return nil
}

// ClearTrace stops tracing and discards the records.
func (e *Engine) ClearTrace() { e.setTrace(nil) }

func (e *Engine) setTrace(t *trace) {
	e.probing.Lock()
	defer e.probing.Unlock()
	e.trace = t
	for i := range e.workers {
		next := tracer{trace: t}
		if t != nil && t.Select != nil {
			next.narrow = t.Select()
		}
		e.Visit(i, func(w *Worker) { w.watcher.tracer = next; w.rewatch() })
	}
}

// Traced returns the steps so far of each packet that has been kept, and how many more packets could
// not be followed because too many were on their way.
func (e *Engine) Traced() (packets [][]TraceStep, missed uint64) {
	e.probing.Lock()
	defer e.probing.Unlock()
	if e.trace == nil {
		return nil, 0
	}
	var kept []*journey
	for i := range e.trace.journeys {
		if j := &e.trace.journeys[i]; j.number.Load() != 0 && j.finished.Load() > 0 {
			kept = append(kept, j)
		}
	}
	slices.SortFunc(kept, func(a, b *journey) int { return cmp.Compare(a.number.Load(), b.number.Load()) })
	for _, j := range kept {
		packets = append(packets, j.steps[:j.finished.Load()])
	}
	return packets, e.trace.missed.Load()
}

func (t *trace) full() bool { return t.Ended == nil && t.kept.Load() >= int64(t.Packets) }

// keep gives a journey its number, unless the trace has enough.
func (t *trace) keep(j *journey) bool {
	n := t.kept.Add(1)
	if n <= int64(t.Packets) {
		j.number.Store(uint32(n))
	}
	return n <= int64(t.Packets)
}

// pickUp starts to follow rows. It takes the lowest journeys that are free, which are in the cache.
func (t *tracer) pickUp(b *Batch, rows []Row) {
	if t.full() {
		return
	} else if t.narrow != nil {
		rows = t.narrow(&b.Vector, rows)
	}
	at := 0
	for _, r := range rows {
		if t.followed.Has(r) {
			continue
		}
		for at < len(t.journeys) && (t.journeys[at].taken.Load() || t.journeys[at].taken.Swap(true)) {
			at++
		}
		switch {
		case at < len(t.journeys) && (t.Dropped || t.Ended != nil || t.keep(&t.journeys[at])):
			t.followed.Add(r)
			t.of[r] = uint16(at)
		case t.Dropped || t.Ended != nil:
			t.missed.Add(1)
		}
	}
}

// idOf returns what a row takes with it into a queue.
func (t *tracer) idOf(r Row) traceID {
	if !t.followed.Has(r) {
		return 0
	}
	return t.base + 1 + traceID(t.of[r])
}

// resume follows a row from a queue, if it belongs to this trace.
func (t *tracer) resume(r Row, id traceID) {
	if t.trace != nil && id-t.base-1 < traceID(len(t.journeys)) {
		t.followed.Add(r)
		t.of[r] = uint16(id - t.base - 1)
	}
}

// enter opens a step for each followed row. It copies the packet now, since the node may give it away.
func (t *watcher) enter(w *Worker) {
	for _, r := range t.followed.List(&t.space) {
		if !w.selection.Has(r) {
			continue
		}
		j := &t.journeys[t.of[r]]
		s := &j.steps[j.next]
		if s.Node, s.Worker, s.length = &w.current.vertex.Spec, w.index, 0; w.batch.bounded(r) {
			s.length = len(w.batch.Frame(r))
			copy(s.snapshot[:], w.batch.Frame(r))
		}
	}
}

func (t *watcher) leave(w *Worker, way *tally, rows *vector.Mask) {
	for _, r := range rows.List(&t.space) {
		if !t.followed.Has(r) {
			continue
		}
		j := &t.journeys[t.of[r]]
		if way.action != pass && way.action != wait {
			t.followed.Remove(r)
		}
		if !j.close(way, w.batch.Get(r)).Ends() || j.number.Load() != 0 || t.Dropped && way.action == drop && t.keep(j) {
			continue
		}
		if t.Ended != nil {
			t.Ended(j.steps[:j.next])
		}
		j.next = 0
		j.taken.Store(false)
	}
}
