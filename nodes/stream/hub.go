package stream

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
)

const cycleEvery = 100 * time.Millisecond

// hub runs all streams, for as long as there are any.
type hub struct {
	engine  *dataplane.Engine
	log     *slog.Logger
	offline bool
	bell    *dataplane.Bell
	closing atomic.Bool
	running sync.WaitGroup

	mu       sync.Mutex // guards the rest, and all streams. Builds, which alone change the list, may read it.
	streams  []*stream  // each after its inputs
	now      int64      // the earliest of the workers' clocks
	finished bool
	saving
}

func newHub(b *control.Build, offline bool) (*hub, error) {
	bell, err := dataplane.NewBell()
	if err != nil {
		return nil, err
	}
	h := &hub{engine: b.Engine, log: b.Log, offline: offline, bell: bell}
	h.running.Go(h.run)
	return h, nil
}

// run does nothing while the workers stand still, as they do before state is restored and after it is handed over.
func (h *hub) run() {
	for h.bell.Arm(true); !h.closing.Load(); h.bell.Arm(true) {
		if h.engine.Threaded() {
			h.mu.Lock()
			if h.engine.Threaded() {
				h.final = false
				h.cycle(h.engine.Visit, false)
			}
			h.mu.Unlock()
		}
		h.bell.Wait(nil, cycleEvery)
	}
}

func (h *hub) close() {
	h.closing.Store(true)
	h.bell.Ring()
	h.running.Wait()
	h.bell.Close()
}

// hurry is called on a worker whose tray is filling up.
func (h *hub) hurry(worker int) {
	if h.engine.Worker(worker).Stepped() {
		h.cycleInStep()
	} else {
		h.bell.Ring()
	}
}

// cycleInStep is for workers that are stepped by hand, and so all by the caller.
func (h *hub) cycleInStep() {
	if h.mu.TryLock() {
		defer h.mu.Unlock()
		h.final = false
		h.cycle(func(worker int, do func(*dataplane.Worker)) { do(h.engine.Worker(worker)) }, false)
	}
}

type visitor func(worker int, do func(*dataplane.Worker))

// cycle moves every stream up to the workers' time. It empties the trays that it must, or else all.
func (h *hub) cycle(visit visitor, all bool) {
	defer func() {
		if cause := recover(); cause != nil {
			h.log.Error("a stream caused a panic; traffic goes on", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	if h.finished || h.awaiting {
		return
	} else if a := h.arrived; a != nil {
		h.arrived = nil
		h.load(a)
	}
	if h.collect(visit, all); h.final { // whoever gets the snapshot would make the same rows
		return
	}
	for _, s := range h.streams {
		if s.feed != nil {
			s.feed.advance(s.feed.reached)
		} else if s.byClock {
			s.advance(h.now)
		}
	}
	for _, s := range h.streams {
		_ = s.flush() // it has been logged
	}
}

// collect reads the clocks first, so that the trays then hold all events from before them.
func (h *hub) collect(visit visitor, all bool) {
	h.now = row.Doom
	for worker := range h.engine.Workers() {
		visit(worker, func(w *dataplane.Worker) {
			h.now = min(h.now, w.Now())
			for _, s := range h.streams {
				if f := s.feed; f != nil {
					f.look(w)
				}
			}
		})
	}
	for _, s := range h.streams {
		if s.feed != nil && (all || s.feed.due()) {
			s.feed.collect(visit)
		}
	}
}

// retire closes the windows of streams that are leaving, and lets them go.
func (h *hub) retire(gone []*stream, closing bool) {
	if len(gone) == 0 {
		return
	}
	if !closing || !h.final && h.arrived == nil {
		h.cycle(h.engine.Visit, true)
		for _, s := range h.streams { // a reader that leaves must still hear that its input has ended
			s.readers = slices.DeleteFunc(s.readers, func(r inlet) bool {
				return slices.Contains(gone, r.stream) && !slices.Contains(gone, s)
			})
		}
		for _, s := range gone {
			s.cutAt = h.now
			s.spoil(h.now, row.Doom)
		}
		for _, s := range gone {
			s.end()
		}
	}
	for _, s := range gone {
		s.closeOutlets(nil)
		s.release()
	}
}

// finish closes every window, at the end of a replay.
func finish(r *control.Running) (err error) {
	h := control.Shared[hub](r)
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cycle(h.engine.Visit, true)
	h.finished = true
	for _, s := range h.streams {
		s.end()
		if err = errors.Join(err, s.flush()); s.counts.Late+s.counts.Lost > 0 {
			h.log.Warn("a stream has left events out; see its lateness and limit", "stream", s.Name, "late", s.counts.Late, "lost", s.counts.Lost)
		}
	}
	return err
}
