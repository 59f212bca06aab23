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
	// stepsPerPacket sizes a worker's records. When they are full, it records no more.
	stepsPerPacket = 24
	snapshotLen    = 128
)

// traceID numbers a traced packet. Each trace has a range of its own, since packets of an earlier
// one may still be held. 0 is a packet that is not traced.
type traceID uint32

// trace is what all workers share of a trace.
type trace struct {
	node    string  // where packets are picked up; at every input if empty
	base    traceID // its packets' ids follow this one
	wanted  uint32
	started atomic.Uint32
	clock   atomic.Uint64 // orders steps across workers
}

// tracer records on one worker.
type tracer struct {
	*trace
	ids   [vector.Size]traceID
	open  [vector.Size]*TraceStep // the steps of the node now running
	steps []TraceStep
}

// TraceStep is one packet's passage through one node.
type TraceStep struct {
	Packet  int // numbers the packet within the trace
	Worker  int
	Node    string
	Outcome string        // the label of the edge that it took
	After   vector.Packet // its columns as the node left them

	order    uint64
	length   int
	snapshot [snapshotLen]byte
	describe func(*vector.Packet) string
}

// Frame returns the packet's first bytes, as they entered the node, and its whole length.
func (s *TraceStep) Frame() (start []byte, length int) {
	return s.snapshot[:min(s.length, snapshotLen)], s.length
}

// Detail returns what the node has to say of its decision, if anything.
func (s *TraceStep) Detail() string {
	if s.describe == nil {
		return ""
	}
	return s.describe(&s.After)
}

// StartTrace discards the last trace, and follows the next packets that reach the node, or any
// input if node is empty.
func (e *Engine) StartTrace(node string, packets int) error {
	if packets < 1 || packets > MaxTraced {
		return fmt.Errorf("a trace follows 1 to %d packets, not %d", MaxTraced, packets)
	}
	if _, ok := e.plan.Load().places[addressOf(node)]; node != "" && !ok {
		return fmt.Errorf("there is no node %q in the graph", node)
	}
	shared := &trace{node: node, base: traceID(e.traces.Add(1) << 16), wanted: uint32(packets)}
	for i := range e.workers {
		t := &tracer{trace: shared, steps: make([]TraceStep, 0, (packets+MaxHops)*stepsPerPacket)}
		e.Visit(i, func(w *Worker) { w.tracer = t })
	}
	return nil
}

// ClearTrace stops tracing and discards the records.
func (e *Engine) ClearTrace() { e.VisitAll(func(w *Worker) { w.tracer = nil }) }

// Trace returns the steps recorded so far, by packet and then in order.
func (e *Engine) Trace() (steps []TraceStep) {
	for i := range e.workers {
		var recorded []TraceStep // finished steps never change, so they are copied off the worker
		e.Visit(i, func(w *Worker) {
			if w.tracer != nil {
				recorded = w.tracer.steps
			}
		})
		steps = append(steps, recorded...)
	}
	slices.SortFunc(steps, func(a, b TraceStep) int {
		return cmp.Or(cmp.Compare(a.Packet, b.Packet), cmp.Compare(a.order, b.order))
	})
	return steps
}

// resume follows a row from a queue, if it belongs to this trace.
func (t *tracer) resume(r Row, id traceID) {
	if t.ids[r] = 0; id > t.base && id <= t.base+MaxTraced {
		t.ids[r] = id
	}
}

// enter opens a step for each traced row. It copies the packet now, since the node may give it away.
func (t *tracer) enter(w *Worker, rows []Row) {
	spec := &w.current.vertex.Spec
	picksUp := t.node == spec.Name || t.node == "" && spec.Kind == Input
	for _, r := range rows {
		if t.ids[r] == 0 && picksUp && t.started.Load() < t.wanted {
			if id := t.started.Add(1); id <= t.wanted {
				t.ids[r] = t.base + traceID(id)
			}
		}
		t.open[r] = nil
		if t.ids[r] == 0 || len(t.steps) == cap(t.steps) {
			continue
		}
		var frame []byte
		if b, memory := &w.batch, w.batch.Memory(0); b.Start[r] <= b.End[r] && int(b.End[r]) <= len(memory) {
			frame = b.Frame(r) // a faulty node may have left any bounds, and this runs after its panic too
		}
		t.steps = append(t.steps, TraceStep{Packet: int(t.ids[r] - t.base), Worker: w.index, Node: spec.Name,
			order: t.clock.Add(1), length: len(frame), describe: spec.Describe})
		t.open[r] = &t.steps[len(t.steps)-1]
		copy(t.open[r].snapshot[:], frame)
	}
}

func (t *tracer) leave(w *Worker, way *tally, rows *vector.Mask) {
	for _, r := range rows.List(&w.exitSpace) {
		if s := t.open[r]; s != nil {
			s.Outcome, s.After = way.label, w.batch.Get(r)
		}
	}
}
