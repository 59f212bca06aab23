package dataplane

import (
	"math"
	"runtime"
	"testing"

	"weft/vector"
)

// aboutToWrap returns a queue whose indexes are five short of overflowing.
func aboutToWrap(size int) *Queue {
	const start = math.MaxUint32 - 4
	q := NewQueue(size)
	q.head, q.tail = start, start
	q.pushed.Store(start)
	q.popped.Store(start)
	return q
}

func TestQueueFillsAndDrainsAcrossTheWrap(t *testing.T) {
	q := aboutToWrap(7)
	var pushed, drained uint32
	for range 10 {
		before := q.Len()
		for q.Push(&vector.Packet{Arg: pushed}) {
			pushed++
		}
		if q.Len() != before || !q.Publish() || q.Publish() || q.Len() != 8 {
			t.Fatalf("%d wait in a full queue of 8", q.Len())
		}
		if n := q.Drain(3, func(p *vector.Packet) {
			if drained++; p.Arg != drained-1 {
				t.Fatalf("packet %d came in place of %d", p.Arg, drained-1)
			}
		}); n != 3 {
			t.Fatalf("drained %d", n)
		}
	}
}

func TestQueueBetweenThreads(t *testing.T) {
	const total = 50_000
	q := aboutToWrap(64)
	go func() {
		for n := uint32(0); n < total; q.Publish() {
			if q.Push(&vector.Packet{Arg: n}) {
				n++
			} else {
				runtime.Gosched()
			}
		}
	}()
	for next := uint32(0); next < total; runtime.Gosched() {
		q.Drain(50, func(p *vector.Packet) {
			if next++; p.Arg != next-1 {
				t.Fatalf("packet %d came in place of %d", p.Arg, next-1)
			}
		})
	}
}
