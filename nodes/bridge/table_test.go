package bridge

import (
	"math/rand/v2"
	"testing"
	"unsafe"
)

func testTable(t *testing.T, capacity uint32) *table {
	t.Helper()
	stations, err := newTable([32]byte{1}, capacity)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stations.buckets.Free)
	return stations
}

func TestSizesThatAssemblyAssumes(t *testing.T) {
	if b, p := unsafe.Sizeof(bucket{}), unsafe.Sizeof(port{}); b != 64 || p != 32 {
		t.Errorf("a bucket has %d bytes and a port %d", b, p)
	}
}

func TestTableEqualsAMap(t *testing.T) {
	const capacity = 30_000
	stations, twin, random := testTable(t, capacity), map[key]entry{}, rand.New(rand.NewPCG(3, 4))
	for range 600_000 {
		e := entry{key(1+random.IntN(3))<<macBits | key(random.IntN(15_000))<<24, sighting(random.Uint32()), random.IntN(9) == 0}
		at, seen, found := stations.find(e.key)
		switch want, there := twin[e.key]; {
		case found != there || found && (seen != want.sighting || stations.get(at) != want):
			t.Fatalf("found %v, %v for %+v", found, seen, want)
		case found && random.IntN(4) == 0:
			stations.remove(at)
			delete(twin, e.key)
		case found:
		case stations.add(e) != (len(twin) < capacity):
			t.Fatalf("adding to %d entries went the wrong way", len(twin))
		case len(twin) < capacity:
			twin[e.key] = e
		}
	}
	learned := 0
	stations.each(0, bucketsFor(capacity), func(_ slot, e entry) {
		if delete(twin, e.key); !e.static {
			learned++
		}
	})
	if counted := stations.learned[1].Load() + stations.learned[2].Load() + stations.learned[3].Load(); len(twin) > 0 || int(counted) != learned {
		t.Errorf("%d entries were not listed, and %d of %d are counted", len(twin), counted, learned)
	}
}

// Vendors give out MACs in sequence, so only some of the top bytes of a key vary.
func TestAMillionStationsFitWhileOthersRead(t *testing.T) {
	count := 1 << 20
	if testing.Short() {
		count >>= 4
	}
	stations, done := testTable(t, MaxStations), make(chan int)
	nth := func(n int) entry {
		return entry{key: 1<<macBits | key(n&0xff)<<40 | key(n>>8&0xff)<<32 | key(n>>16)<<24 | 2, sighting: sighting(n)}
	}
	go func() {
		wrong := 0
		for n := range count {
			if _, seen, found := stations.find(nth(n % 5000).key); found && seen != sighting(n%5000) {
				wrong++
			}
		}
		done <- wrong
	}()
	for n := range count {
		if !stations.add(nth(n)) {
			t.Errorf("station %d found no room", n)
		}
	}
	away := 0
	for n := range count {
		if at, _, found := stations.find(nth(n).key); !found {
			t.Errorf("station %d is lost", n)
		} else if uint32(at/ways) != stations.homes(nth(n).key, stations.size.Load())[0] {
			away++
		}
	}
	if wrong := <-done; wrong > 0 || away > count/100 || int(stations.size.Load()) > 2*count {
		t.Errorf("%d wrong answers, %d away from home, %d buckets", wrong, away, stations.size.Load())
	}
}
