package dataplane

import (
	"testing"

	"weft/vector"
)

func TestPanickingNodeLosesOnlyItsRows(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("fork")), r.node("fork", To("good"), To("bad")), r.node("good", To("out")), r.output("out"),
		r.each("bad", func(b *Batch, _ Row, id int) {
			if emit(b, 1, 100+id); id == 3 {
				panic("oh")
			}
		}, To("out"), Queued(To("out"))))
	r.feed(upTo(6)...)
	r.feed(7)
	r.wantSeen("out", 0, 2, 4, 7, 107)
	r.wantDrops(drops{"bad: node panicked": 3 + 2}) // its rows, and what it had made
}

func TestPanickingInputLosesWhatItAdded(t *testing.T) {
	for name, c := range map[string]struct {
		poll func(*Batch)
		lost uint64
	}{
		"midway": {func(b *Batch) {
			appendPacket(b, 100)
			appendPacket(b, 101)
			panic("oh")
		}, 2},
		"by overfilling the vector": {func(b *Batch) {
			for appendPacket(b, 100) {
			}
			b.Append(&vector.Packet{})
		}, vector.Size},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.publish(specOf("bad", Input, Node{Poll: c.poll}, To("out")), r.input(To("out")), r.output("out"))
			r.waiting[0] = []int{1, 2}
			r.Worker(0).Step(0)
			r.wantSeen("out", 1, 2)
			r.wantDrops(drops{"bad: node panicked": c.lost})
			r.publish()
		})
	}
}

func TestPanickingOutputKeepsWhatItSent(t *testing.T) {
	r := newRig(t, Options{})
	out := r.each("out", func(b *Batch, row Row, id int) {
		if id == 2 {
			panic("oh")
		}
		send(b, row)
	}, Drop("full"), Sent())
	out.Kind = Output
	r.publish(r.input(To("out")), out)
	r.feed(upTo(5)...)
	if got := r.Totals(); got != (Totals{Received: 5, Sent: 2, Dropped: 3}) {
		t.Errorf("the totals are %+v", got)
	}
}

func TestPanickingTickAndStartSpareOtherNodes(t *testing.T) {
	r := newRig(t, Options{})
	ticking := func(name string, start func(), tick func(*Batch)) Spec {
		return specOf(name, Input, Node{Poll: func(*Batch) {}, Start: start, Tick: tick}, Queued(To("out")))
	}
	r.publish(r.input(To("out")), r.output("out"),
		ticking("before", nil, func(b *Batch) { emit(b, 0, 10) }),
		ticking("bad", func() { panic("oh") }, func(b *Batch) {
			emit(b, 0, 11)
			panic("oh")
		}),
		ticking("after", nil, func(b *Batch) { emit(b, 0, 10) }))
	r.waiting[0] = []int{1}
	r.Worker(0).Step(tickEvery)
	r.wantSeen("out", 1, 10, 10)
	r.wantDrops(drops{"bad: node panicked": 1})
}

// The tracer reads every frame, and must not be what brings the worker down.
func TestRowWithImpossibleBoundsUnderTrace(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(specOf("bad", Input, Node{Poll: func(b *Batch) {
		appendPacket(b, 1)
		b.End[0] = 0
		panic("oh")
	}}, Consume()))
	if err := r.StartTrace(Trace{Packets: 1}); err != nil {
		t.Fatal(err)
	}
	r.Worker(0).Step(0)
	r.wantDrops(drops{"bad: node panicked": 1})
}
