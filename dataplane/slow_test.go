package dataplane

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"weft/vector"
)

// slow is a slow node that takes the edge which a function gives for each packet's number.
func slow(name string, policy Overflow, size int, work func(id int) Edge, edges ...Target) Spec {
	spec := specOf(name, Processing, Node{Work: func(_ *vector.Packet, frame []byte) Edge { return work(int(binary.LittleEndian.Uint32(frame))) }}, edges...)
	spec.Slow, spec.Holds = policy, size
	return spec
}

func (r *rig) start() {
	if err := r.Start(nil); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) offer(ids ...int) {
	r.Visit(0, func(*Worker) { r.waiting[0] = append(r.waiting[0], ids...) })
}

func (r *rig) awaitTotals(what string, done func(Totals) bool) {
	eventually(r.t, what, func() bool { return done(r.Totals()) })
}

func TestSlowNodeTakesEveryKindOfEdge(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("slow")), r.output("out"), slow("slow", DropAndCount, 3, func(id int) Edge {
		if id == 4 {
			panic("oh")
		}
		return Edge(id % 5)
	}, To("out"), Drop("unwanted"), Consume()))
	r.feed(0, 1, 2, 3, 4, 5, 10) // more than it holds, but a worker that is stepped by hand loses nothing
	r.wantSeen("out", 0, 5, 10)
	r.wantDrops(drops{"slow: unwanted": 1, "slow: node panicked": 1, "slow: node named an edge that it lacks": 1})
}

func TestBlockedSlowNodeDropsOrPushesBack(t *testing.T) {
	const size, offered = 5, 1000
	for name, c := range map[string]struct {
		policy           Overflow
		patient          bool
		taken, delivered int
	}{
		"drop": {DropAndCount, true, offered, size}, "device": {PushBack, false, offered, size}, "file": {PushBack, true, size, offered},
	} {
		t.Run(name, func(t *testing.T) {
			r, gate := newRig(t, Options{}), make(chan struct{})
			in := r.input(To("first"))
			in.Patient = c.patient
			r.publish(in, r.output("out"), slow("first", c.policy, size, func(int) Edge { <-gate; return 0 }, To("second")),
				slow("second", c.policy, size, func(int) Edge { return 0 }, To("out")))
			r.start()
			r.offer(upTo(offered)...)
			r.awaitTotals("the input is read", func(n Totals) bool { return n.Received >= uint64(c.taken) })
			if q := r.Queues(); r.Totals().Received != uint64(c.taken) || !slices.Contains(q, QueueStats{"first", 0, size, size, c.policy.String()}) {
				t.Errorf("totals are %+v, and queues %+v", r.Totals(), q)
			}
			close(gate)
			r.awaitTotals("all is done", func(n Totals) bool { return n.Sent+n.Dropped == offered })
			r.Stop()
			r.wantSeen("out", upTo(c.delivered)...)
		})
	}
}

func TestSlowNodeThatComesAndGoesLosesNothing(t *testing.T) {
	const offered = 20_000
	r, worked := newRig(t, Options{}), atomic.Int64{}
	for round := 0; round == 0 || r.Totals().Sent < offered && r.Totals().Dropped == 0; round++ {
		in, g := r.input(To("out")), &Graph{}
		in.Patient = true
		g.Add(in)
		g.Add(r.output("out"))
		if round%4 < 3 {
			g.AddLoose(slow("slow", PushBack, 16+round%4/2, func(int) Edge { worked.Add(1); return 0 }, Onward()))
			g.Edit(func(w *Wiring) error { return w.Insert("slow", "slow", Place{Before: "out"}) })
		}
		if r.publishGraph(g); round == 0 {
			r.start()
		}
		if round < offered/100 {
			r.offer(upTo(100)...)
		}
	}
	r.Stop()
	if r.wantDrops(drops{}); worked.Load() == 0 {
		t.Error("the slow node had no packet")
	}
}

func TestDrainFinishesSlowNodesOrGivesUp(t *testing.T) {
	r, gate := newRig(t, Options{}), make(chan struct{})
	r.publish(r.input(To("first")), r.output("out"), slow("first", DropAndCount, 8, func(int) Edge { <-gate; return 0 }, To("second")),
		slow("second", DropAndCount, 8, func(int) Edge { return 0 }, To("out")))
	r.start()
	r.offer(upTo(8)...)
	r.awaitTotals("they are queued", func(n Totals) bool { return n.Held == 8 })
	r.Stop()
	if err := r.Drain(time.Millisecond); !strings.Contains(fmt.Sprint(err), "slow node first") {
		t.Error(err)
	}
	close(gate)
	if err := r.Drain(time.Minute); err != nil {
		t.Error(err)
	}
	r.wantSeen("out", upTo(8)...)
}
