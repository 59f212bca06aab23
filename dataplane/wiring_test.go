package dataplane

import "testing"

// A packet that is between two workers must meet whichever node now stands in its way.
func TestQueuedPacketFollowsItsEdge(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	publish := func(inserted string, hands bool) {
		g := graphOf(r.input(To("out")), r.output("out"))
		if hands {
			g = graphOf(r.input(To("hand")), r.hander("out"), r.output("out"))
		}
		if inserted != "" {
			g.AddLoose(r.node(inserted, Onward()))
			g.Edit(func(w *Wiring) error { return w.Insert(inserted, inserted, Place{Before: "out"}) })
		}
		r.publishGraph(g)
	}
	for id, next := range []string{"", "b", "c"} {
		publish("a", true)
		r.waiting[0] = []int{id}
		r.Worker(0).Step(0)
		publish(next, next != "c")
		publish(next, next != "c")
		r.Settle(0)
	}
	r.wantSeen("a")
	r.wantSeen("b", 1)
	r.wantSeen("c", 2)
	r.wantSeen("out", 0, 1, 2)
}
