package dataplane

import (
	"fmt"
	"slices"
	"testing"

	"weft/vector"
)

func (r *rig) startTrace(node string, packets int) {
	r.t.Helper()
	if err := r.StartTrace(node, packets); err != nil {
		r.t.Fatal(err)
	}
}

// wantTrace takes steps as "packet, its first byte, node@worker > outcome".
func (r *rig) wantTrace(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.Trace() {
		start, _ := s.Frame()
		got = append(got, fmt.Sprintf("%d #%d %s@%d > %s%s", s.Packet, start[0], s.Node, s.Worker, s.Outcome, s.Detail()))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("traced\n%q, want\n%q", got, want)
	}
}

func TestTraceFollowsPacketsAcrossWorkers(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	mark := r.each("mark", func(b *Batch, row Row, id int) {
		b.Frame(row)[0] += 10
		b.Hop[row], b.Next[row] = 7, Edge(id%2)
	}, To("hand"), Drop("odd"))
	mark.Describe = func(p *vector.Packet) string { return fmt.Sprint(", hop ", p.Hop) }
	r.publish(r.input(To("mark")), mark, r.hander("out"), r.output("out"))

	r.startTrace("", 2)
	r.feed(upTo(4)...)
	r.feed(upTo(4)...)
	r.wantTrace("1 #0 in@0 > mark", "1 #0 mark@0 > hand, hop 7", "1 #10 hand@0 > queue: out", "1 #10 out@1 > sent",
		"2 #1 in@0 > mark", "2 #1 mark@0 > drop: odd, hop 7")

	r.startTrace("hand", 1)
	r.feed(1, 2, 4)
	r.wantTrace("1 #12 hand@0 > queue: out", "1 #12 out@1 > sent")

	r.ClearTrace()
	r.feed(0)
	r.wantTrace()
}

func TestPacketOfAnEarlierTraceStaysOutOfTheNext(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("hold")), r.holder(8), r.output("out"))
	r.startTrace("", 1)
	r.feed(5)
	r.startTrace("", 1)
	r.feed(6)
	r.release()
	r.wantTrace("1 #6 in@0 > hold", "1 #6 hold@0 > hold", "1 #6 hold@0 > out", "1 #6 out@0 > sent")
}

func TestFullTraceStopsRecording(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("a")), r.node("a", To("b")), r.node("b", To("a")))
	r.startTrace("", 256)
	r.feed(upTo(256)...)
	if n := len(r.Trace()); n != (256+MaxHops)*stepsPerPacket {
		t.Errorf("it has %d steps", n)
	}
	r.wantDrops(drops{"b: too many hops in the graph": 256})
}

func TestBadTracesAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	for _, err := range []error{r.StartTrace("", 0), r.StartTrace("", MaxTraced+1), r.StartTrace("nowhere", 1)} {
		if err == nil {
			t.Error("a bad trace was started")
		}
	}
}
