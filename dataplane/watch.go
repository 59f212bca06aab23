package dataplane

import (
	"fmt"
	"math/bits"
	"slices"

	"weft/vector"
)

// MaxProbes is the most probes that can be attached at once.
const MaxProbes = 16

// Probe is shown packets at chosen places. It changes nothing, and lasts from plan to plan.
type Probe struct {
	// Enters chooses the nodes whose packets it sees as they enter, or as an input has made them.
	Enters func(*Spec) bool
	// Drops chooses the drops that it sees. Either may be nil, and both run on the workers.
	Drops func(node, reason string) bool
	// New makes the function that sees them on one worker. The reason is empty unless they are dropped.
	New func(worker int) func(b *Batch, rows []Row, node, reason string)
}

// probeSet has a bit for each probe.
type probeSet uint16

type attached struct {
	*Probe
	see func(b *Batch, rows []Row, node, reason string)
}

// watcher is one worker's trace and probes.
type watcher struct {
	tracer
	probes [MaxProbes]attached
	space  [vector.Size]Row
}

// Attach starts a probe, and returns what ends it. After that it is never called again.
func (e *Engine) Attach(p *Probe) (detach func(), err error) {
	e.probing.Lock()
	defer e.probing.Unlock()
	n := slices.Index(e.probes[:], nil)
	if n < 0 {
		return nil, fmt.Errorf("at most %d places can be watched at once", MaxProbes)
	}
	e.probes[n] = p
	for i := range e.workers {
		a := attached{p, p.New(i)}
		e.Visit(i, func(w *Worker) { w.watcher.probes[n] = a; w.rewatch() })
	}
	return func() {
		e.probing.Lock()
		defer e.probing.Unlock()
		e.probes[n] = nil
		e.VisitAll(func(w *Worker) { w.watcher.probes[n] = attached{}; w.rewatch() })
	}, nil
}

// rewatch marks the places of the worker's plan that are watched.
func (w *Worker) rewatch() {
	t := &w.watcher
	w.watching = t.trace != nil || slices.ContainsFunc(t.probes[:], func(a attached) bool { return a.Probe != nil })
	for s := range w.instance.nodes {
		spec := &s.vertex.Spec
		s.picksUp = t.trace != nil && (t.Node == spec.Name || t.Node == "" && spec.Kind == Input)
		s.probed = t.choose(func(p *Probe) bool { return p.Enters != nil && p.Enters(spec) })
		mark := func(way *tally) {
			way.probed = t.choose(func(p *Probe) bool { return way.action == drop && p.Drops != nil && p.Drops(spec.Name, way.reason) })
		}
		for i := range s.exits {
			mark(s.exits[i].tally)
		}
		for _, fault := range s.faults {
			mark(fault)
		}
	}
}

func (t *watcher) choose(wanted func(*Probe) bool) (set probeSet) {
	for i, a := range t.probes {
		if a.Probe != nil && wanted(a.Probe) {
			set |= 1 << i
		}
	}
	return set
}

// entering is called, while anything watches, before the current node gets rows.
func (w *Worker) entering(rows []Row) {
	s := w.current
	if s.probed != 0 {
		w.show(s.probed, rows, "")
	}
	if s.picksUp {
		w.watcher.pickUp(&w.batch, rows)
	}
	if !w.watcher.followed.Empty() {
		w.watcher.enter(w)
	}
}

// leaving is called likewise as rows leave it.
func (w *Worker) leaving(way *tally, rows *vector.Mask) {
	if way.probed != 0 && !rows.Empty() {
		w.show(way.probed, rows.List(&w.watcher.space), way.reason)
	}
	if !w.watcher.followed.Empty() {
		w.watcher.leave(w, way, rows)
	}
}

func (w *Worker) show(to probeSet, rows []Row, reason string) {
	sound := 0
	for _, r := range rows {
		if w.batch.bounded(r) {
			w.watcher.space[sound] = r
			sound++
		}
	}
	for ; to != 0; to &= to - 1 {
		w.watcher.probes[bits.TrailingZeros16(uint16(to))].see(&w.batch, w.watcher.space[:sound], w.current.vertex.Name, reason)
	}
}

// bounded reports whether row r has a frame. A faulty node may have left any bounds.
func (b *Batch) bounded(r Row) bool {
	return b.Start[r] <= b.End[r] && b.End[r]-b.Start[r] <= vector.MaxItem+vector.Headroom && int(b.End[r]) <= len(b.Memory(0))
}

// watchAlone is for a packet that leaves a slow node, which happens between vectors.
func (w *Worker) watchAlone(s *step, way *tally, entry *queued) {
	w.current, w.selection = s, vector.FirstRows(1)
	w.batch.Set(0, &entry.Packet)
	w.watcher.resume(0, entry.trace)
	w.watcher.enter(w)
	w.leaving(way, &w.selection)
	w.selection = vector.Mask{}
}
