package dataplane

import (
	"sync"
	"sync/atomic"
	"time"
)

// Inlet carries items from goroutines that may block, such as a socket's reader, to one worker's
// input node. They wait while it is full, which is how a [Spec.Patient] input pushes back.
type Inlet[T any] struct {
	items   ring[T]
	wake    func()
	bell    *Bell      // of the goroutine that waits for room
	putting sync.Mutex // makes the goroutines one producer
	closed  atomic.Bool
}

// NewInlet makes an inlet to the worker, with room for at least size items. Keep it in a [State].
func NewInlet[T any](s *Setup, size int) (*Inlet[T], error) {
	bell, err := NewBell()
	if err != nil {
		return nil, err
	}
	return &Inlet[T]{items: ring[T]{entries: ringEntries[T](max(size, 1))}, wake: s.Waker(), bell: bell}, nil
}

// Put waits for room, and adds an item. It returns false if the inlet has been closed.
func (in *Inlet[T]) Put(item T) bool {
	in.putting.Lock()
	defer in.putting.Unlock()
	defer in.bell.Arm(false)
	for in.bell.Arm(true); !in.closed.Load(); in.bell.Arm(true) {
		if entry := in.items.reserve(); entry != nil {
			*entry = item
			in.items.Publish()
			in.wake()
			return true
		}
		in.bell.Wait(nil, time.Hour)
	}
	return false
}

// Poll offers add the items in order, while the vector has room. One that add refuses, as for lack
// of a buffer, is offered again next time.
func (in *Inlet[T]) Poll(b *Batch, add func(*Batch, *T) bool) {
	before := in.items.head
	for b.Room() > 0 && in.items.available() > 0 && add(b, in.items.at(in.items.head)) {
		var none T
		*in.items.take() = none // or the ring would keep alive all that it points to
	}
	if in.items.head != before {
		in.items.acknowledge()
		in.bell.Ring()
	}
}

// Close ends every Put, and discards what waits. It is called once, when the worker polls no more.
func (in *Inlet[T]) Close() {
	in.closed.Store(true)
	in.bell.Ring()
	in.putting.Lock()
	defer in.putting.Unlock()
	in.bell.Close()
}
