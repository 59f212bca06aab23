package dataplane

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// sinkOf passes records to a function, and fails while it is broken.
type sinkOf struct {
	take   func(int)
	broken atomic.Bool
}

func (s *sinkOf) Take(record *int) { s.take(*record) }

func (s *sinkOf) Flush() error {
	if s.broken.Load() {
		return errors.New("broken")
	}
	return nil
}

func newTestFeed(t *testing.T, r *rig, size int, sink *sinkOf) *Feed[int] {
	t.Helper()
	f, err := NewFeed(r.Engine, size, sink)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFeedOfSteppedWorkersLosesNothing(t *testing.T) {
	var got []int
	f := newTestFeed(t, newRig(t, Options{}), 4, &sinkOf{take: func(n int) { got = append(got, n) }})
	for n := range 1000 {
		if !f.Push(0, n) {
			t.Fatalf("record %d was refused", n)
		}
	}
	if err := f.Close(); err != nil || !slices.Equal(got, upTo(1000)) {
		t.Errorf("got %d records, and %v", len(got), err)
	}
	if slices.Max(f.rings[0].entries) != 0 {
		t.Error("the ring keeps records that have been taken")
	}
}

func TestFeedKeepsRecordsWhileItsSinkFails(t *testing.T) {
	var got []int
	sink := &sinkOf{take: func(n int) { got = append(got, n) }}
	f := newTestFeed(t, newRig(t, Options{}), 4, sink)
	if sink.broken.Store(true); f.Drain() == nil {
		t.Error("the failure is not reported")
	}
	for n := range 6 {
		if f.Push(0, n) != (n < 4) {
			t.Errorf("record %d is accepted: %t", n, n >= 4)
		}
	}
	sink.broken.Store(false)
	if err := f.Close(); err != nil || !slices.Equal(got, upTo(4)) {
		t.Errorf("got %v, and %v", got, err)
	}
}

func TestSlowSinkDoesNotHoldUpRunningWorkers(t *testing.T) {
	const each = 2000
	r, taken := newRig(t, Options{Workers: 2}), make(chan int)
	r.threaded = true // the test's goroutines stand in for the threads
	defer func() { r.threaded = false }()
	f := newTestFeed(t, r, 8, &sinkOf{take: func(n int) { taken <- n }})
	var next [2]int
	for f.Push(0, 2*next[0]) { // it must come to refuse, since nothing is read yet
		next[0]++
	}
	var workers sync.WaitGroup
	for worker, first := range next {
		workers.Go(func() {
			for n := first; n < each; n++ {
				for !f.Push(worker, 2*n+worker) {
					runtime.Gosched()
				}
			}
		})
	}
	want := [2]int{0, 1}
	for range 2 * each {
		n := <-taken
		if n != want[n%2] {
			t.Errorf("record %d came in the place of %d", n, want[n%2])
		}
		want[n%2] = n + 2
	}
	workers.Wait()
	if err := f.Close(); err != nil {
		t.Error(err)
	}
}
