package dataplane

import (
	"sync"
	"sync/atomic"
	"time"
)

// Sink takes what workers put into a [Feed]. Its methods may block, and are never called at once.
type Sink[T any] interface {
	Take(*T)
	// Flush follows each batch. While it fails, it is tried again and nothing more is taken.
	Flush() error
}

// Feed carries records from the workers to slow work, such as a log, on a goroutine of its own.
type Feed[T any] struct {
	engine  *Engine
	sink    Sink[T]
	rings   []*ring[T] // by worker
	bell    *Bell
	closing atomic.Bool
	running sync.WaitGroup

	draining sync.Mutex
	failed   bool
}

// NewFeed starts a feed in which each worker can have so many records waiting.
func NewFeed[T any](e *Engine, size int, sink Sink[T]) (*Feed[T], error) {
	bell, err := NewBell()
	if err != nil {
		return nil, err
	}
	f := &Feed[T]{engine: e, sink: sink, bell: bell}
	for range e.workers {
		f.rings = append(f.rings, &ring[T]{entries: ringEntries[T](size)})
	}
	f.running.Go(f.run)
	return f, nil
}

// Push adds a record, on a worker, unless there is no room. Workers that are stepped by hand have
// no device to keep waiting, so for them it makes room.
func (f *Feed[T]) Push(worker int, record T) bool {
	r := f.rings[worker]
	entry := r.reserve()
	if entry == nil && !f.engine.threaded && f.Drain() == nil {
		entry = r.reserve()
	}
	if entry == nil {
		return false
	}
	*entry = record
	r.Publish()
	f.bell.Ring()
	return true
}

// Drain gives the sink all that has been pushed. Any goroutine may call it.
func (f *Feed[T]) Drain() error {
	f.draining.Lock()
	defer f.draining.Unlock()
	if f.failed {
		if err := f.sink.Flush(); err != nil {
			return err
		}
	}
	for _, r := range f.rings {
		for range r.available() {
			var none T
			record := r.take()
			f.sink.Take(record)
			*record = none // or the ring would keep alive all that it points to
		}
		r.acknowledge()
	}
	err := f.sink.Flush()
	f.failed = err != nil
	return err
}

func (f *Feed[T]) run() {
	for f.bell.Arm(true); !f.closing.Load(); f.bell.Arm(true) {
		if f.Drain() == nil {
			f.bell.Wait(nil, time.Hour)
			continue
		}
		f.bell.Arm(false)
		time.Sleep(200 * time.Millisecond)
	}
}

// Close drains the feed for the last time. Nothing may be pushed any more.
func (f *Feed[T]) Close() error {
	f.closing.Store(true)
	f.bell.Ring()
	f.running.Wait()
	f.bell.Close()
	return f.Drain()
}
