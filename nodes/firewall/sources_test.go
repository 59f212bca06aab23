package firewall

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"weft/vector"
)

func newSources() *sources { return &sources{hasher: vector.NewHasher([32]byte{}, "test")} }

func TestForgedSourcesNeitherFreeNorHoldBackOthers(t *testing.T) {
	for _, year := range []int{1970, 2027, 2050, 2200} {
		s, r, random := newSources(), &rule{sourceRate: 5}, rand.New(rand.NewPCG(1, 0))
		start, greedy, refused := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano(), 0, 0
		for i := range int64(1_100_000) { // a million a second, which is four to a cell
			now := start + i*int64(time.Microsecond)
			if i%1000 == 0 && s.allow(&point{wordSrc: 1}, 0, r, now) {
				greedy++
			}
			if !s.allow(&point{wordSrc: random.Uint64()}, 0, r, now) {
				refused++
			}
		}
		if greedy != 5+5 || refused > 0 {
			t.Errorf("in %d a greedy source opened %d flows, want 10, and %d new sources were refused", year, greedy, refused)
		}
	}
}

func TestWorkersShareASourcesBucket(t *testing.T) {
	s, r := newSources(), &rule{sourceRate: 100}
	var allowed atomic.Int64
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := range uint64(100_000) {
				if s.allow(&point{wordSrc: i / 1000}, 0, r, 1e18) {
					allowed.Add(1)
				}
			}
		})
	}
	if workers.Wait(); allowed.Load() != 100*100 {
		t.Errorf("100 sources opened %d flows, want 100 each", allowed.Load())
	}
	if s.allow(&point{}, 0, r, 1e18) || !s.allow(&point{}, 1, r, 1e18) {
		t.Error("one address in two VRFs is not two sources")
	}
	if !s.allow(&point{}, 0, &rule{sourceRate: 1, serial: 1}, 1e18) {
		t.Error("one rule's limit holds for another")
	}
}
