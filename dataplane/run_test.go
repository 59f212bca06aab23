package dataplane

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"weft/vector"
)

// The list is longer than one word of the ready set, and declared backwards.
func TestListPassesWholeVectors(t *testing.T) {
	r := newRig(t, Options{})
	specs := []Spec{r.output("150")}
	for i := 149; i >= 0; i-- {
		specs = append(specs, r.node(fmt.Sprint(i), To(fmt.Sprint(i+1))))
	}
	r.publish(append(specs, r.input(To("0")))...)
	r.feed(upTo(300)...)
	r.wantCalls("150", 256, 44)
	r.wantSeen("150", upTo(300)...)
}

func TestTreeSendsEachRowItsOwnWay(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("root")), r.node("root", To("even"), To("odd")),
		r.node("even", To("out"), Consume(), Drop("no")), r.output("odd"), r.output("out"))
	r.feed(upTo(12)...)
	r.wantSeen("odd", 1, 3, 5, 7, 9, 11)
	r.wantSeen("out", 0, 6)
	r.wantDrops(drops{"even: no": 2})
	if got := r.Totals(); got != (Totals{Received: 12, Sent: 8, Consumed: 2, Dropped: 2}) {
		t.Errorf("the totals are %+v", got)
	}
}

func TestJoinRunsOnceInArrivalOrder(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.node("join", Consume()), r.node("longer", To("join")), r.node("long", To("longer")),
		r.node("short", To("join")), r.node("fork", To("join"), To("long"), To("short")), r.input(To("fork")))
	r.feed(upTo(256)...)
	r.wantCalls("join", 256)
	r.wantSeen("join", upTo(256)...)
}

func TestDisconnectedSubgraphsBothRun(t *testing.T) {
	r, polled := newRig(t, Options{}), false
	other := specOf("other", Input, Node{Poll: func(b *Batch) { polled = polled || appendPacket(b, 99) }}, To("b"))
	r.publish(r.input(To("a")), r.output("a"), other, r.output("b"), r.node("island", To("island")))
	r.feed(1, 2)
	r.wantSeen("a", 1, 2)
	r.wantSeen("b", 99)
	r.wantCalls("island")
}

func TestCyclesEndAtTheHopLimit(t *testing.T) {
	for name, back := range map[string]Target{"direct": To("head"), "queued": Queued(To("head"))} {
		t.Run(name, func(t *testing.T) {
			r, laps := newRig(t, Options{}), map[int]int{}
			// Each packet wants as many laps as its number.
			r.publish(r.input(To("head")), r.node("head", To("tail")), r.output("out"),
				r.each("tail", func(b *Batch, row Row, id int) {
					if laps[id]++; laps[id] <= id {
						b.Hand(row, 1, 0)
					}
				}, To("out"), back))
			for range 2 { // a row's hops must not outlast its packet
				clear(laps)
				r.feed(0, 1, MaxHops, MaxHops+1, 1000)
			}
			r.wantSeen("out", 0, 1, MaxHops, 0, 1, MaxHops)
			r.wantDrops(drops{"tail: too many hops in the graph": 4})
		})
	}
}

func TestWaitingRowsReturnAfterThoseAhead(t *testing.T) {
	r := newRig(t, Options{})
	// Each row may pass only once the one before has been judged, which takes more passes than there are hops.
	r.publish(r.input(To("gate")), r.output("out"), r.each("judge", func(*Batch, Row, int) {}, To("out"), To("gate")),
		r.each("gate", func(b *Batch, row Row, id int) {
			if id > len(r.seen["judge"]) {
				b.Next[row] = 1
			}
		}, To("judge"), Wait()))
	r.feed(upTo(100)...)
	r.wantSeen("out", upTo(100)...)
	r.wantCalls("out", 100)
}

func TestEdgesThatCannotBeTaken(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("a")), r.output("out"), r.each("a", func(b *Batch, row Row, id int) { b.Next[row] = Edge(id) }, To("out"), Wait()))
	r.feed(1, 0, 2, 65535)
	r.wantSeen("out", 0)
	r.wantDrops(drops{"a: node made its first row wait": 1, "a: node named an edge that it lacks": 2})
}

func TestLargestItemCrossesWorkersIntact(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	item := bytes.Repeat([]byte("weft."), vector.MaxItem)[:vector.MaxItem]
	var got []byte
	r.publish(specOf("make", Input, Node{Poll: func(*Batch) {}}, Queued(To("hand"))), r.hander("read"),
		r.each("read", func(b *Batch, row Row, _ int) { got = slices.Clone(b.Frame(row)) }, Consume()))
	r.Visit(0, func(w *Worker) {
		w.Inject("make", func(b *Batch) {
			p := b.Emit(0, len(item))
			copy(b.Bytes(p.Start, p.End), item)
		})
	})
	if r.Settle(0); !bytes.Equal(got, item) {
		t.Errorf("%d bytes arrived, which are not the %d sent", len(got), len(item))
	}
}

func TestClockNeverGoesBack(t *testing.T) {
	r := newRig(t, Options{})
	var times []int64
	r.publish(specOf("timer", Input, Node{Poll: func(*Batch) {}, Tick: func(b *Batch) { times = append(times, b.Now) }}, Consume()))
	for _, now := range []int64{5, 3, 9} {
		if r.Worker(0).Step(now) {
			t.Error("an idle step was busy")
		}
	}
	if !slices.Equal(times, []int64{5, 5, 9}) {
		t.Errorf("the node ticked at %v", times)
	}
}

func TestStepsDoNotAllocate(t *testing.T) {
	for _, traced := range []bool{false, true} {
		r := newRig(t, Options{Workers: 2})
		edges := []Target{To("out"), Drop("no"), Consume(), To("all"), Wait(), Hold(), Queued(To("all"))}
		all := specOf("all", Processing, Node{Tick: (*Batch).Release, Process: func(b *Batch, rows []Row) {
			for i, row := range rows { // the first row leaves, so that all do in the end
				b.Hand(row, Edge(i%len(edges)), i%2)
			}
			if len(rows) == vector.Size {
				emit(b, 6, 0)
			}
		}}, edges...)
		all.Holds = 256
		wanted := 0
		r.publish(all,
			specOf("in", Input, Node{Poll: func(b *Batch) {
				for wanted > 0 && appendPacket(b, 0) {
					wanted--
				}
			}}, To("all")),
			specOf("out", Output, Node{Process: func(b *Batch, rows []Row) {
				for _, row := range rows {
					send(b, row)
				}
			}}, Drop("full"), Sent()))
		if traced {
			if err := r.StartTrace(Trace{Packets: 1000}); err != nil {
				t.Fatal(err)
			}
		}
		if n := testing.AllocsPerRun(50, func() { wanted = 512; r.Settle(0) }); n != 0 {
			t.Errorf("%v allocations a round, with tracing %v", n, traced)
		}
		for _, edge := range r.Stats()[1].Edges {
			if edge.Declared && edge.Packets == 0 {
				t.Errorf("nothing took %q", edge.Label)
			}
		}
	}
}
