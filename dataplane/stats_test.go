package dataplane

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestOneSlowFirstCallFadesFromTheMeanCost(t *testing.T) {
	const calls, rows, first, usual = 10_000, 100, time.Millisecond, time.Microsecond
	l, timed := newLedger(), 0
	for call := range calls {
		took := usual
		if call == 0 {
			took = first
		}
		if l.begin() != 0 {
			l.sample(took, rows)
			timed++
		}
		l.end(0, rows)
	}
	var n NodeStats
	n.add(l, nil)
	if want := float64(first+(calls-1)*usual) / (calls * rows); math.Abs(n.NanosPerPacket()/want-1) > 0.01 {
		t.Errorf("the mean is %.1f ns, want %.1f", n.NanosPerPacket(), want)
	}
	if timed > calls/10 {
		t.Errorf("%d of %d calls read the clock", timed, calls)
	}
}

func TestStatsAddUpWorkersAndClearSeparately(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.publish(r.node("a", Consume(), Drop("no"), Drop("no")), r.input(To("a")))
	r.waiting[1] = upTo(6)
	r.feed(upTo(3)...)
	check := func(calls, packets, consumed, dropped uint64) {
		t.Helper()
		n := r.Stats()[1]
		declared := slices.DeleteFunc(n.Edges, func(e EdgeStats) bool { return !e.Declared })
		want := []EdgeStats{{"consumed", "", "", true, consumed}, {"drop: no", "", "no", true, dropped}}
		if n.Name != "a" || n.Calls != calls || n.Packets != packets || !slices.Equal(declared, want) {
			t.Errorf("got %+v", n)
		}
	}
	check(2, 9, 3, 6)
	r.ClearRuntime()
	check(0, 0, 0, 6)
	r.feed(0)
	r.ClearDrops()
	check(1, 1, 1, 0)
}
