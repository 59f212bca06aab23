package dataplane

import (
	"fmt"
	"slices"
	"testing"

	"weft/vector"
)

func (r *rig) startTrace(node string, packets int) {
	r.t.Helper()
	if err := r.StartTrace(Trace{Node: node, Packets: packets}); err != nil {
		r.t.Fatal(err)
	}
}

// wantTrace takes steps as "packet, its first byte, node@worker > outcome".
func (r *rig) wantTrace(want ...string) {
	r.t.Helper()
	var got []string
	packets, _ := r.Traced()
	for i, steps := range packets {
		for _, s := range steps {
			start, _ := s.Frame()
			got = append(got, fmt.Sprintf("%d #%d %s@%d > %s%s", i+1, start[0], s.Node.Name, s.Worker, s.Outcome(), s.Detail()))
		}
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

func TestLongJourneyKeepsItsEnd(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("a")), r.node("a", To("b")), r.node("b", To("a")))
	r.startTrace("", 256)
	r.feed(upTo(256)...)
	if packets, _ := r.Traced(); len(packets) != 256 || len(packets[9]) != MaxSteps || packets[9][MaxSteps-1].Reason() != "too many hops in the graph" {
		t.Errorf("it has %d packets, and one has %d steps", len(packets), len(packets[9]))
	}
	r.wantDrops(drops{"b: too many hops in the graph": 256})
}

func TestBadTracesAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	for _, bad := range []Trace{{}, {Packets: MaxTraced + 1}, {Node: "nowhere", Packets: 1}} {
		if r.StartTrace(bad) == nil {
			t.Error("a bad trace was started")
		}
	}
}

func TestTraceOfDropsFindsRareOnesOnAnotherWorker(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	judge := r.each("judge", func(b *Batch, row Row, id int) { b.Next[row] = Edge(id / 200) }, To("out"), Drop("high"))
	r.publish(r.input(To("hand")), r.hander("judge"), judge, r.output("out"))
	notFirst := func() func(*vector.Vector, []Row) []Row {
		return func(_ *vector.Vector, rows []Row) []Row { return rows[1:] }
	}
	if err := r.StartTrace(Trace{Packets: 1, Dropped: true, Select: notFirst}); err != nil {
		t.Fatal(err)
	}
	for range 2 * maxUndecided / 200 { // more than it could keep
		r.feed(upTo(200)...)
	}
	r.feed(201, 1, 202, 203)
	r.wantTrace("1 #202 in@0 > hand", "1 #202 hand@0 > queue: judge", "1 #202 judge@1 > drop: high")
	if _, missed := r.Traced(); missed != 0 {
		t.Errorf("%d packets were not followed", missed)
	}
}

func TestProbeOutlastsPlansAndEndsWhenDetached(t *testing.T) {
	r := newRig(t, Options{})
	var seen []string
	detach, err := r.Attach(&Probe{
		Enters: func(s *Spec) bool { return s.Name == "out" },
		Drops:  func(_, reason string) bool { return reason == "one" },
		New: func(int) func(*Batch, []Row, string, string) {
			return func(b *Batch, rows []Row, node, reason string) {
				for _, row := range rows {
					seen = append(seen, fmt.Sprintf("#%d %s %s", b.Frame(row)[0], node, reason))
				}
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	judge := r.each("judge", func(b *Batch, row Row, id int) { b.Next[row] = Edge(id) }, To("out"), Drop("one"), Drop("two"))
	r.publish(r.input(To("judge")), judge, r.output("out"))
	r.feed(0, 1, 2)
	detach()
	r.feed(0, 1, 2)
	if want := []string{"#1 judge one", "#0 out "}; !slices.Equal(seen, want) {
		t.Errorf("it saw %q, want %q", seen, want)
	}
}
