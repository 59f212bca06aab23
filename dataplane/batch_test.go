package dataplane

import (
	"slices"
	"testing"
)

// holder is the node "hold", which keeps what it sees until the test releases it.
func (r *rig) holder(room int) Spec {
	spec := r.each("hold", func(b *Batch, row Row, id int) {
		if first := slices.Index(r.seen["hold"], id); first == len(r.seen["hold"])-1 {
			b.Next[row] = 1
		}
	}, To("out"), Hold())
	spec.Holds = room
	return spec
}

func (r *rig) release() {
	r.Visit(0, func(w *Worker) { w.Inject("hold", (*Batch).Release) })
	r.Settle(0)
}

func TestReleaseReturnsMoreThanAVectorInOrder(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("hold")), r.holder(600), r.output("out"))
	r.feed(upTo(610)...)
	r.wantSeen("out")
	r.wantDrops(drops{"hold: queue full": 10})
	if held := r.Totals().Held; held != 600 {
		t.Errorf("%d packets are held", held)
	}
	r.release()
	r.wantSeen("out", upTo(600)...)
	r.feed(1000) // there is room again, and closing must free what is still held
	if held := r.Totals().Held; held != 1 {
		t.Errorf("%d packets are held", held)
	}
}

func TestEmittedPacketsSpillIntoFurtherVectors(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("cut")), r.output("out"), r.each("cut", func(b *Batch, _ Row, id int) {
		for piece := range 3 {
			emit(b, 1, 3*id+piece)
		}
	}, Consume(), Queued(To("out"))))
	r.waiting[0] = upTo(200)
	r.Worker(0).Step(0)
	r.wantCalls("out", 256, 256, 88)
	r.wantSeen("out", upTo(600)...)
}

func TestEmitRefusesWhenThereIsNoRoom(t *testing.T) {
	for buffers, want := range map[int]int{100: 99, SpillSize + 1000: SpillSize} {
		r, made := newRig(t, Options{Pool: newPool(t, buffers)}), 0
		r.publish(r.input(To("flood")), r.output("out"), r.each("flood", func(b *Batch, _ Row, _ int) {
			for emit(b, 1, made) {
				made++
			}
		}, Consume(), Queued(To("out"))))
		if r.feed(0); !slices.Equal(r.seen["out"], upTo(want)) {
			t.Errorf("%d buffers gave %d packets, want %d", buffers, len(r.seen["out"]), want)
		}
	}
}

func TestAnswersToAnswersEndAtTheHopLimit(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("echo")), r.each("echo", func(b *Batch, _ Row, id int) { emit(b, 1, id+1) }, Consume(), Queued(To("echo"))))
	r.feed(0)
	r.wantSeen("echo", upTo(MaxHops+1)...)
}

func TestSerialsDifferAcrossWorkers(t *testing.T) {
	r, serials := newRig(t, Options{Workers: 3}), map[uint32]bool{}
	for range 10 {
		r.VisitAll(func(w *Worker) { serials[w.batch.Serial()] = true })
	}
	if len(serials) != 30 {
		t.Errorf("30 calls gave %d numbers", len(serials))
	}
}
