package dataplane

import (
	"math/bits"
	"sync/atomic"

	"weft/vector"
)

// Queue is a ring of packets.
type Queue struct{ ring[queued] }

// ring is a bounded, lock-free queue from one thread to one other. Each side publishes its progress
// once for a whole batch, since an atomic store is a full barrier.
type ring[T any] struct {
	entries []T
	_       cacheLine
	tail    uint32 // the producer's own
	room    uint32 // that the producer knows of
	_       cacheLine
	head    uint32 // the consumer's own
	_       cacheLine
	pushed  atomic.Uint32
	_       cacheLine
	popped  atomic.Uint32
	_       cacheLine
}

type cacheLine [64]byte

type queued struct {
	vector.Packet
	trace traceID
	node  nodeID
	hops  uint8
}

// NewQueue makes a queue with room for at least size packets.
func NewQueue(size int) *Queue {
	return &Queue{ring[queued]{entries: ringEntries[queued](size)}}
}

func ringEntries[T any](size int) []T { return make([]T, 1<<bits.Len(uint(size-1))) }

func (q *ring[T]) at(index uint32) *T { return &q.entries[index&uint32(len(q.entries)-1)] }

// reserve returns the next entry for the producer to fill, or nil if the queue is full.
func (q *ring[T]) reserve() *T {
	if q.room == 0 {
		if q.room = uint32(len(q.entries)) - (q.tail - q.popped.Load()); q.room == 0 {
			return nil
		}
	}
	q.room--
	q.tail++
	return q.at(q.tail - 1)
}

// Push adds a packet, unless the queue is full. The consumer sees it after [Queue.Publish].
func (q *Queue) Push(p *vector.Packet) bool {
	entry := q.reserve()
	if entry != nil {
		entry.Packet = *p
	}
	return entry != nil
}

// Publish shows the consumer what has been pushed, and reports whether there was anything new.
func (q *ring[T]) Publish() bool {
	if q.pushed.Load() == q.tail {
		return false
	}
	q.pushed.Store(q.tail)
	return true
}

// available returns how many entries the consumer can take.
func (q *ring[T]) available() int { return int(q.pushed.Load() - q.head) }

// take returns the next of the available entries, which is valid until acknowledge.
func (q *ring[T]) take() *T {
	q.head++
	return q.at(q.head - 1)
}

func (q *ring[T]) acknowledge() { q.popped.Store(q.head) }

// Drain passes up to limit packets to use, oldest first, and returns how many there were.
func (q *Queue) Drain(limit int, use func(*vector.Packet)) int {
	n := min(q.available(), limit)
	if n > 0 {
		for range n {
			use(&q.take().Packet)
		}
		q.acknowledge()
	}
	return n
}

// Len returns the number of published entries that wait. Any thread may call it.
func (q *ring[T]) Len() int {
	popped := q.popped.Load()
	return int(q.pushed.Load() - popped)
}
