package dataplane

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"weft/vector"
)

// MaxWorkers is the most workers that an engine can have.
const MaxWorkers = 64

// Options are fixed for the life of an engine.
type Options struct {
	Pool       *vector.Pool
	Workers    int      // 1 if zero
	VectorSize int      // the most rows in a vector; [vector.Size] if zero
	Seed       [32]byte // keys every hash
	// PathSeed takes its place in choosing among paths, which a restart must not change.
	PathSeed [32]byte
	Log      *slog.Logger
	// Dry keeps nodes from the world outside: inputs bring nothing, and slow nodes pass all by edge 0.
	Dry bool
}

// Engine is a set of workers and the plan that they run.
type Engine struct {
	pool       *vector.Pool
	dry        bool
	seed       [32]byte
	log        *slog.Logger
	workers    []*Worker
	plan       atomic.Pointer[Plan]
	publishing sync.Mutex

	probing sync.Mutex
	probes  [MaxProbes]*Probe
	trace   *trace
	traces  atomic.Uint32 // how many have been started
	visited atomic.Int64  // see [Engine.Visited]

	threads  sync.WaitGroup
	mode     sync.RWMutex // held to change threaded, and shared by visits
	threaded bool
	cpus     []int
	stopping atomic.Bool

	stopWatching func()
	stuck        atomic.Pointer[error]
	retiring     sync.WaitGroup
}

// New makes an engine with an empty graph. Its workers do nothing until they are stepped, by
// [Engine.Start], [Engine.Settle] or [Worker.Step].
func New(o Options) (*Engine, error) {
	workers, size := cmp.Or(o.Workers, 1), cmp.Or(o.VectorSize, vector.Size)
	if o.Pool == nil {
		return nil, errors.New("an engine needs a pool")
	}
	if workers < 1 || workers > MaxWorkers {
		return nil, fmt.Errorf("there can be 1 to %d workers, not %d", MaxWorkers, workers)
	}
	if size < 1 || size > vector.Size {
		return nil, fmt.Errorf("a vector holds 1 to %d packets, not %d", vector.Size, size)
	}
	e := &Engine{pool: o.Pool, seed: o.Seed, dry: o.Dry, log: cmp.Or(o.Log, slog.Default())}
	plan := emptyPlan(workers)
	e.plan.Store(plan)
	for i := range workers {
		bell, err := NewBell()
		if err != nil {
			for _, w := range e.workers {
				w.bell.Close()
			}
			return nil, err
		}
		w := &Worker{engine: e, index: i, instance: plan.instances[i], spill: NewQueue(SpillSize), bell: bell, alarm: noAlarm}
		w.batch.worker, w.batch.limit = w, size
		w.batch.Attach(o.Pool)
		w.batch.Buffers.Attach(o.Pool)
		for sender := range workers {
			if sender == i {
				w.inbox = append(w.inbox, w.spill)
			} else {
				w.inbox = append(w.inbox, NewQueue(handoffSize))
			}
		}
		e.workers = append(e.workers, w)
	}
	return e, nil
}

func emptyPlan(workers int) *Plan {
	p := &Plan{}
	for range workers {
		p.instances = append(p.instances, newInstance(0))
	}
	return p
}

// Workers returns the number of workers.
func (e *Engine) Workers() int { return len(e.workers) }

// Worker returns a worker, for a caller that steps it itself.
func (e *Engine) Worker(i int) *Worker { return e.workers[i] }

// Pool returns the buffer pool.
func (e *Engine) Pool() *vector.Pool { return e.pool }

// Publish switches every worker to the plan, each between two vectors and none waiting for another.
// When it returns, no worker uses anything of the previous plan.
func (e *Engine) Publish(p *Plan) {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	p.previous = nil
	previous := e.plan.Swap(p)
	e.VisitAll(func(*Worker) {})
	retired := make(chan struct{})
	retire := func() {
		defer close(retired)
		previous.handOver(p)
		if previous.losesPlacesTo(p) { // only now can nothing more be queued for them
			e.VisitAll((*Worker).disownQueued)
		}
		previous.releaseUnless(p)
	}
	if !e.Threaded() || !slices.ContainsFunc(previous.instances, func(in *instance) bool { return len(in.slow) > 0 }) {
		retire()
		return
	}
	e.retiring.Go(retire)
	select {
	case <-retired:
	case <-time.After(slowPatience):
	}
}

// slowPatience is how long a change waits for the slow nodes that it replaces.
const slowPatience = 5 * time.Second

// Settle steps all workers on the calling thread until none has anything to do.
func (e *Engine) Settle(now int64) {
	for busy := true; busy; {
		busy = false
		for _, w := range e.workers {
			busy = w.Step(now) || busy
		}
	}
}

// Close stops the workers, drops whatever is still held or queued, and returns the workers' buffers.
// It must be called once only.
func (e *Engine) Close() {
	e.Stop()
	e.retiring.Wait()
	e.Publish(emptyPlan(len(e.workers)))
	e.Settle(0)
	for _, w := range e.workers {
		w.batch.Buffers.Flush()
		w.bell.Close()
	}
}
