package dataplane

import (
	"fmt"
	"math/bits"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// A node is taken out once it has panicked so often, each time soon after the last.
const (
	MaxPanics    = 5
	forgiveAfter = time.Minute
)

// health is what all workers know of one node.
type health struct {
	out atomic.Bool

	mutex          sync.Mutex
	panics, recent uint64
	last           time.Time
}

// report logs a node's first panic, and ever fewer of those that follow, and may take it out.
func (w *Worker) report(s *step, cause string) {
	h, log := s.health, w.engine.log
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if time.Since(h.last) > forgiveAfter {
		h.recent = 0
	}
	h.panics, h.recent, h.last = h.panics+1, h.recent+1, time.Now()
	if bits.OnesCount64(h.recent) == 1 {
		go log.Error("node panicked", "node", s.vertex.Name, "worker", w.index, "times", h.panics, "cause", cause, "stack", string(debug.Stack()))
	}
	if h.recent >= MaxPanics && !s.vertex.Vital && !h.out.Swap(true) {
		go log.Error("node taken out; replace it, or use `graph revive`", "node", s.vertex.Name, "passes", s.vertex.FailOpen)
	}
}

// Revive puts back the nodes that have been taken out and meet a condition, and returns how many.
func (e *Engine) Revive(wanted func(*Spec) bool) (revived int) {
	for s := range e.plan.Load().instances[0].nodes {
		if h := s.health; wanted(&s.vertex.Spec) {
			h.mutex.Lock()
			if h.recent = 0; h.out.Swap(false) {
				revived++
			}
			h.mutex.Unlock()
		}
	}
	return revived
}

// A worker is stuck if it has not finished a round in so many looks. Looks are counted, and not
// time, so that a process which has been paused is not taken for stuck.
const lookEvery, stuckAfter, slowStuckAfter = 500 * time.Millisecond, 4, 20

// Stuck returns an error that names the node, while a worker does not come back from one.
func (e *Engine) Stuck() error {
	if err := e.stuck.Load(); err != nil {
		return *err
	}
	return nil
}

// progress notices that a count has stopped.
type progress struct {
	count uint32
	looks int
}

func (p *progress) stalledFor(count uint32, busy bool) int {
	if p.looks++; p.count != count || !busy {
		*p = progress{count: count}
	}
	return p.looks
}

func (e *Engine) watch(stop <-chan struct{}) {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	defer e.stuck.Store(nil)
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		var stuck *error
		for i, w := range e.workers {
			if looks := w.progress.stalledFor(w.beats.Load(), true); looks >= stuckAfter {
				if stuck = new(fmt.Errorf("worker %d is stuck in %s", i, w.whereabouts())); looks == stuckAfter {
					e.log.Error((*stuck).Error())
				}
			}
			for _, s := range e.plan.Load().instances[i].slow {
				if worked := s.slow.worked.Load(); s.slow.progress.stalledFor(worked, worked != s.slow.pushed.Load()) == slowStuckAfter {
					e.log.Error("slow node " + s.vertex.Name + " is stuck")
				}
			}
		}
		e.stuck.Store(stuck)
	}
}

// whereabouts reads what a worker last wrote seconds ago. Publishing it would cost every call a barrier.
//
//go:norace
func (w *Worker) whereabouts() string {
	if s := w.current; s != nil {
		return "node " + s.vertex.Name
	}
	return "a command"
}
