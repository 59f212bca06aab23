package dataplane

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"weft/vector"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came about that", what)
		}
	}
}

// The pool is far smaller than the traffic, so buffers must find their way back from the worker
// that frees them. The graph is replanned all the while.
func TestHandoffKeepsEveryPacketInOrder(t *testing.T) {
	const each = 20_000
	for _, c := range []struct {
		name             string
		workers, senders int
		owner            func(id int) int
	}{
		{"one way", 2, 1, func(int) int { return 1 }},
		{"all ways", 3, 3, func(id int) int { return id % 3 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, Options{Workers: c.workers, Pool: newPool(t, 2*c.workers*vector.CacheSize)})
			var arrived atomic.Int64
			var sent [3]int
			var last [3][3]int // by receiver and sender
			specs := []Spec{
				specOf("in", Input, Node{Poll: func(b *Batch) {
					n := &sent[b.Worker()]
					if b.Worker() >= c.senders || *n == each {
						return
					}
					if b.StayAwake(); b.Congested() {
						return
					}
					for ; *n < each && appendPacket(b, *n+1); *n++ {
						row := Row(b.Len() - 1)
						b.Arg[row] = uint32(b.Worker())
						b.Hand(row, 0, c.owner(*n+1))
					}
				}}, Queued(To("check"))),
				specOf("check", Processing, Node{Process: func(b *Batch, rows []Row) {
					for _, row := range rows {
						id, previous := idOf(b, row), &last[b.Worker()][b.Arg[row]]
						if id <= *previous || c.owner(id) != b.Worker() {
							panic(fmt.Sprint(id, " after ", *previous))
						}
						*previous = id
					}
					arrived.Add(int64(len(rows)))
				}}, Consume()),
			}
			r.publish(specs...)
			if err := r.Start(nil); err != nil {
				t.Fatal(err)
			}
			eventually(t, "all packets arrived", func() bool {
				r.publish(specs...)
				return r.Totals().Dropped > 0 || arrived.Load() == int64(c.senders*each)
			})
			r.wantDrops(drops{})
		})
	}
}

func TestFullHandoffDropsAndCounts(t *testing.T) {
	r := newRig(t, Options{Workers: 2, Pool: newPool(t, 2*handoffSize)})
	r.publish(r.input(To("hand")), r.hander("out"), r.output("out"))
	r.waiting[0] = upTo(handoffSize + 5)
	for r.Worker(0).Step(0) {
	}
	if !r.Worker(0).batch.Congested() || r.Totals().Held != handoffSize {
		t.Errorf("a full queue goes unreported: %+v", r.Totals())
	}
	r.Settle(0)
	r.wantSeen("out", upTo(handoffSize)...)
	r.wantDrops(drops{"hand: queue full": 5})
}

func TestPanicInAVisitIsTheVisitors(t *testing.T) {
	r := newRig(t, Options{})
	if err := r.Start(nil); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"first", "second"} { // the second needs a worker that lives
		func() {
			defer func() {
				if cause := recover(); cause != want {
					t.Errorf("recovered %v, want %s", cause, want)
				}
			}()
			r.Visit(0, func(*Worker) { panic(want) })
		}()
	}
}

func TestStartRefusesWhatItCannotDo(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	for _, cpus := range [][]int{{0}, {0, 1 << 20}, {0, -100}} {
		if err := r.Start(cpus); err == nil || r.Threaded() {
			t.Fatalf("starting on CPUs %v gave %v", cpus, err)
		}
	}
	if first, second := r.Start(nil), r.Start(nil); first != nil || second == nil || !r.Threaded() {
		t.Errorf("starting twice gave %v and %v", first, second)
	}
}
