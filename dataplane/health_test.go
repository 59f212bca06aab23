package dataplane

import (
	"fmt"
	"testing"
)

func TestNodeThatKeepsPanickingIsTakenOut(t *testing.T) {
	for name, c := range map[string]struct {
		failOpen, vital bool
		out             []int
		drops           drops
	}{
		"closed": {false, false, []int{2}, drops{"bad: node panicked": MaxPanics, "bad: node has been taken out": 2}},
		"open":   {true, false, []int{1, 1, 2}, drops{"bad: node panicked": MaxPanics}},
		"vital":  {false, true, []int{1, 1, 2}, drops{"bad: node panicked": MaxPanics}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Workers: 2})
			bad := r.each("bad", func(_ *Batch, _ Row, id int) { _ = 1 / id }, To("out"))
			bad.FailOpen, bad.Vital = c.failOpen, c.vital
			r.publish(r.input(To("bad")), bad, r.output("out"))
			for range MaxPanics {
				r.feed(0)
			}
			r.publish(r.input(To("bad")), bad, r.output("out"))
			r.waiting[1] = []int{1}
			r.feed(1)
			r.Revive(func(s *Spec) bool { return s.Name == "bad" })
			r.feed(2)
			r.wantSeen("out", c.out...)
			r.wantDrops(c.drops)
		})
	}
}

func TestStuckNodeIsNamed(t *testing.T) {
	r, gate := newRig(t, Options{}), make(chan struct{})
	r.publish(r.input(To("glue")), r.each("glue", func(*Batch, Row, int) { <-gate }, Consume()))
	r.start()
	r.offer(1)
	eventually(t, "it is stuck", func() bool { return r.Stuck() != nil })
	if got := fmt.Sprint(r.Stuck()); got != "worker 0 is stuck in node glue" {
		t.Error(got)
	}
	close(gate)
	eventually(t, "it is well again", func() bool { return r.Stuck() == nil })
}

func TestColumnGoesWithItsPacketAndStartsAsZero(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	var got []int
	with := func(name string, use func(value *int, id int), edge Target) Spec {
		return Spec{Name: name, Edges: []Target{edge}, New: func(s *Setup) (Node, error) {
			marks := NewColumn[int](s, "mark")
			return Node{Process: func(b *Batch, rows []Row) {
				for _, row := range rows {
					use(marks.Of(b.Buffer[row]), idOf(b, row))
					b.Hand(row, 0, 1-b.Worker())
				}
			}}, nil
		}}
	}
	for _, id := range []int{7, 0, 9} { // each finds the buffer that the last has left
		r.publish(r.input(To("set")), r.output("out"), with("set", func(value *int, id int) { *value += id }, Queued(To("get"))),
			with("get", func(value *int, _ int) { got = append(got, *value) }, Queued(To("out"))))
		r.feed(id)
	}
	if fmt.Sprint(got) != "[7 0 9]" {
		t.Errorf("the marks are %v", got)
	}
}
