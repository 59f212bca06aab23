package match_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/state"
)

// model tries every pair.
func model(r *rig, events []event, kind string, other, within int) (rows []match) {
	pair := func(a, b event) match {
		return match{Time: r.time(max(a.at, b.at)).UTC(), A: a.serial, B: b.serial, Delay: 1000 * max(a.at-b.at, b.at-a.at)}
	}
	for _, a := range events {
		var later []event
		for _, b := range events {
			switch {
			case a.side != 0 || b.side != other || a == b || a.host != b.host || a.port != b.port || max(a.at-b.at, b.at-a.at) > within:
			case kind == "with":
				rows = append(rows, pair(a, b))
			case b.at > a.at || b.at == a.at && other == 1:
				later = append(later, b)
			}
		}
		if kind == "then" && later != nil {
			rows = append(rows, pair(a, slices.MinFunc(later, func(x, y event) int { return cmp.Or(x.at-y.at, x.serial-y.serial) })))
		} else if kind == "without" && later == nil && a.side == 0 {
			rows = append(rows, match{Time: r.time(a.at + within).UTC(), A: a.serial})
		}
	}
	return rows
}

func byTime(x, y match) int { return x.Time.Compare(y.Time) }

func sorted(rows []match) []match {
	return slices.SortedFunc(slices.Values(rows), func(x, y match) int { return cmp.Or(byTime(x, y), x.A-y.A, x.B-y.B) })
}

// successor hands a router's state to a new one, after some time for which neither runs.
func successor(t *testing.T, old *rig, config string, workers int, downtime time.Duration) *rig {
	t.Helper()
	exporter, err := state.NewExporter(old.System, func() int64 { return old.Now().UnixNano() }, true)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	var saved bytes.Buffer
	if _, err := exporter.Round(&saved); err != nil {
		t.Fatal(err)
	}
	next := newRig(t, "", workers)
	next.Wait(old.Now().Add(downtime).Sub(next.Now()))
	next.Run(config)
	round, err := state.NewReader(&saved, next.Language().Features()).Next()
	if err != nil {
		t.Fatal(err)
	}
	state.NewImporter(next.System).Apply(round, state.Moment{Now: next.Now().UnixNano()})
	return next
}

func TestPatternsAgreeWithTryingEveryPair(t *testing.T) {
	hosts := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("c000:201::")}
	for seed := range uint64(72) {
		dice := rand.New(rand.NewPCG(seed, 0))
		kind, workers, other, restarts := []string{"with", "then", "without"}[seed%3], 1+int(seed/3%2), int(seed/6%2), seed/12%2 == 1
		within := 50 * (1 + dice.IntN(12))
		config := sides + fmt.Sprintf("stream add m match as %s %s on host, port within %dms", kind, []string{"as", "bs"}[other], within)
		t.Run(fmt.Sprint(seed, kind), func(t *testing.T) {
			events, seen := make([]event, 400), map[int]int{}
			for i := range events { // on a grid, so that many are at one instant, or at the very bound
				events[i] = event{50 * dice.IntN(200), dice.IntN(2), dice.IntN(2), 1 + i, hosts[dice.IntN(len(hosts))]}
				seen[1+i] = events[i].at + dice.IntN(1001)
			}
			slices.SortFunc(events, func(x, y event) int { return seen[x.serial] - seen[y.serial] })
			r, got := newRig(t, config, workers), []match(nil)
			for i, e := range events {
				if r.waitUntil(seen[e.serial]); restarts && i == len(events)/2 {
					got = r.matches()
					r = successor(t, r, config, 3-workers, 0)
				}
				r.show(dice.IntN(r.Engine.Workers()), e)
			}
			r.Wait(3 * time.Second)
			got = append(got, r.matches()...)
			if want := sorted(model(r, events, kind, other, within)); len(want) < 10 || !slices.Equal(sorted(got), want) {
				t.Errorf("%s\ngot  %v\nwant %v", config, sorted(got), want)
			}
			if !slices.IsSortedFunc(got, byTime) || r.counts() != (counts{Name: "m"}) {
				t.Errorf("the rows are out of order, or something is left over: %+v", r.counts())
			}
		})
	}
}

func host(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}) }

func TestAFloodOfACannotCrowdOutB(t *testing.T) {
	r := newRig(t, sides+"stream add m match as without bs on host within 5s limit 10", 1)
	for i := range 15 {
		r.waitUntil(200 * i)
		r.show(0, event{at: 200 * i, serial: 1 + i, host: host(i)})
	}
	r.show(0, event{at: 2800, side: 1, host: host(0)})
	r.waitUntil(4500)
	if got := r.counts(); got != (counts{"m", 9, 0, 5}) {
		t.Errorf("the counts are %+v", got)
	}
	r.waitUntil(20_000)
	r.show(0, event{at: 20_000, serial: 99, host: host(0)})
	r.waitUntil(30_000)
	got := r.matches()
	if len(got) != 10 || got[0].A != 2 || !got[8].Incomplete || got[9].Incomplete {
		t.Errorf("the rows are %v", got)
	}
}

func TestABusyKeyHasBoundedPairs(t *testing.T) {
	r := newRig(t, sides+"stream add m match as with bs on host within 1s", 1)
	for i := range 1200 {
		r.show(0, event{serial: i, host: host(1)})
	}
	r.show(0, event{side: 1, host: host(1)})
	r.Wait(3 * time.Second)
	if got := r.matches(); len(got) != 1000 || !got[0].Incomplete || r.counts().Lost != 1 {
		t.Errorf("there are %d rows, and %+v", len(got), r.counts())
	}
}

func TestLateRowsAreCounted(t *testing.T) {
	r := newRig(t, sides+"stream add m match as then bs on host within 1m", 1)
	r.show(0, event{host: host(1)})
	r.waitUntil(5000)
	r.show(0, event{at: 100, side: 1, host: host(1)})
	r.waitUntil(8000)
	if got := r.counts(); got != (counts{"m", 1, 1, 0}) || len(r.matches()) > 0 {
		t.Errorf("the counts are %+v", got)
	}
}

func TestAnAbsenceThatCannotBeKnownBlocksNobody(t *testing.T) {
	const config = sides + "stream add m match as without bs on host within 10s to set silent for 1h"
	for name, interrupt := range map[string]func(*rig) *rig{
		"nothing":  func(r *rig) *rig { return r },
		"downtime": func(r *rig) *rig { return successor(t, r, config, 1, 4*time.Second) },
		"the end": func(r *rig) *rig {
			if err := r.Finish(); err != nil {
				t.Fatal(err)
			}
			return r
		},
	} {
		r := newRig(t, config, 1)
		r.show(0, event{host: host(1)})
		r.Wait(3 * time.Second)
		r = interrupt(r)
		r.Wait(10 * time.Second)
		got, blocked := r.matches(), strings.Contains(r.Run("show firewall set silent"), "10.0.0.1/32")
		if len(got) != 1 || got[0].Incomplete == (name == "nothing") || blocked == got[0].Incomplete {
			t.Errorf("after %s the rows are %v, and blocked is %v", name, got, blocked)
		}
	}
}

func TestPatternsTakeWindowsAndFeedThem(t *testing.T) {
	r := newRig(t, sides+`stream add busy from events where side = 0 by host window tumbling 1s count having count > 1
stream add m MATCH busy THEN bs ON Host = host WITHIN 5s where b.port = 22 by host window tumbling 10s sum a.count max delay_us`, 2)
	for i, e := range []event{{host: host(1)}, {host: host(1)}, {host: host(2)}, {2000, 1, 22, 0, host(1)}, {2000, 1, 22, 0, host(2)}} {
		r.waitUntil(e.at)
		r.show(i%2, e)
	}
	r.Wait(15 * time.Second)
	if got, _ := r.JSON("show stream m"); strings.Count(got, "{") != 1 || !strings.Contains(got, `"host":"10.0.0.1","sum_a.count":2,"max_delay_us":1000000,`) {
		t.Errorf("the rows are %s", got)
	}
	if config := r.Run("show config"); newRig(t, config, 1).Run("show config") != config {
		t.Errorf("this does not load again:\n%s", config)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	r := newRig(t, sides+"stream add m match as then bs on port within 1s to set bad for 1m key a.host", 1)
	for line, want := range map[string]string{
		"stream add x match as then none on host within 1s":                          "no stream none",
		"stream add x match as then bs on host":                                      "within 5s",
		"stream add x match as then bs on , within 1s":                               "expected a key",
		"stream add x match as then bs on host within soon":                          "soon",
		"stream add x match as then bs on host=port within 1s":                       "cannot equal port",
		"stream add x match as then bs on host=none within 1s":                       "second stream",
		"stream add x match as then bs on port within 1s to set bad for 1m":          "several addresses",
		"stream add x match as then bs on port within 1s to set bad for 1m key port": "neither an address",
		"stream add x from as window tumbling 1s count to set bad for 1m":            "have none",
		"stream del bs":            "stream m takes",
		"firewall set destroy bad": "stream m fills",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}
