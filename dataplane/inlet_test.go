package dataplane

import (
	"sync"
	"testing"
)

func TestInletPushesBackAndKeepsOrder(t *testing.T) {
	const size, offered = 4, 500
	r, gate := newRig(t, Options{}), make(chan struct{})
	var inlet *Inlet[int]
	r.publish(Spec{Name: "in", Kind: Input, Patient: true, Edges: []Target{To("slow")}, New: func(s *Setup) (_ Node, err error) {
		inlet, err = NewInlet[int](s, size)
		return Node{Poll: func(b *Batch) { inlet.Poll(b, func(b *Batch, id *int) bool { return appendPacket(b, *id) }) }}, err
	}}, slow("slow", PushBack, size, func(int) Edge { <-gate; return 0 }, To("out")), r.output("out"))
	r.start()
	var putting sync.WaitGroup
	putting.Go(func() {
		for id := range offered {
			inlet.Put(id)
		}
	})
	r.awaitTotals("both queues are full", func(n Totals) bool { return n.Received == size && inlet.items.Len() == size })
	close(gate)
	r.awaitTotals("all is done", func(n Totals) bool { return n.Sent+n.Dropped == offered })
	r.Stop()
	r.wantSeen("out", upTo(offered)...)

	for range 2 {
		putting.Go(func() {
			for inlet.Put(0) {
			}
		})
	}
	eventually(t, "the inlet is full", func() bool { return inlet.items.Len() == size })
	inlet.Close()
	putting.Wait()
}

func TestPatientInputWaitsForASlowNodeThatIsLeaving(t *testing.T) {
	const size, offered = 4, 40
	r, gate := newRig(t, Options{}), make(chan struct{})
	graph := func(withFirst bool) *Graph {
		in, g := r.input(To("last")), &Graph{}
		in.Patient = true
		g.specs = []Spec{in, slow("last", PushBack, size, func(int) Edge { return 0 }, To("out")), r.output("out")}
		if withFirst {
			g.AddLoose(slow("first", PushBack, size, func(int) Edge { <-gate; return 0 }, Onward()))
			g.Edit(func(w *Wiring) error { return w.Insert("first", "first", Place{Before: "last"}) })
		}
		return g
	}
	r.publishGraph(graph(true))
	r.start()
	r.offer(upTo(offered)...)
	r.awaitTotals("the queue is full", func(n Totals) bool { return n.Received == size })
	old := r.plan.Load()
	var publishing sync.WaitGroup
	publishing.Go(func() { r.publishGraph(graph(false)) })
	eventually(t, "the plan has changed", func() bool { return r.plan.Load() != old })
	for range 10 { // a round comes between any two visits
		r.Visit(0, func(*Worker) {})
	}
	close(gate)
	publishing.Wait()
	r.awaitTotals("all is done", func(n Totals) bool { return n.Sent+n.Dropped == offered })
	r.Stop()
	r.wantSeen("out", upTo(offered)...)
}
