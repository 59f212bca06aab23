package tap_test

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"testing"

	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/vector"
)

func newTap(t *testing.T, pane int64) (*tap.Tap, *tap.Tray) {
	t.Helper()
	plan := &tap.Plan{
		Schema: row.Schema{{Type: row.Time}, {Type: row.Address}}, Keys: []tap.Key{{Field: 1}}, Totals: []tap.Total{{Field: tap.Ones}}, Pane: pane,
	}
	tray, err := tap.NewTray(plan)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tray.Free)
	worker := tap.New(plan, tray, [32]byte{})
	worker.Hurry = func() {}
	return worker, tray
}

func add(t *tap.Tap, host uint32) {
	t.Add(5, 5, tap.IP4)
	t.SetAddress(1, vector.Addr4(host))
}

func TestSumsEqualAMapsWhileTablesGrow(t *testing.T) {
	worker, tray := newTap(t, 10)
	rng := rand.New(rand.NewPCG(1, 2))
	for _, hosts := range []uint32{1, 4000, 100_000, 100_000, 50} {
		want, got := map[netip.Addr]uint64{}, map[netip.Addr]uint64{}
		for range 200_000 {
			host := rng.Uint32N(hosts)
			add(worker, host)
			want[vector.Addr4(host)]++
		}
		events, loss := worker.Swap(tray).Empty(func(e *tap.Entry) { got[e.Keys[0].Prefix.Addr()] += e.Totals[0] })
		if events != 200_000 || loss.Events > 0 || !maps.Equal(got, want) {
			t.Errorf("%d hosts gave %d sums of %d events, and %+v", hosts, len(got), events, loss)
		}
	}
}

func TestAFullTrayCountsWhatItLosesWithoutAllocating(t *testing.T) {
	for pane, offered := range map[int64]uint64{0: tap.MaxSingles, 10: tap.MaxSums} {
		if pane > 0 && testing.Short() {
			continue
		}
		worker, tray := newTap(t, pane)
		var host uint32
		allocations := testing.AllocsPerRun(1, func() { // it runs twice
			for range offered {
				host++
				add(worker, host)
			}
		})
		var kept uint64
		events, loss := worker.Swap(tray).Empty(func(e *tap.Entry) { kept += e.Totals[0] })
		if allocations > 0 || events != 2*offered || kept < offered || kept+loss.Events != events || loss.Events == 0 || loss.First > 5 || loss.Last < 5 {
			t.Errorf("%d events, %d kept, %+v, %v allocations", events, kept, loss, allocations)
		}
	}
}
