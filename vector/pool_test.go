package vector

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// audited makes a pool that must have all its buffers back when the test ends.
func audited(t *testing.T, create func(int) (*Pool, error), buffers int) *Pool {
	t.Helper()
	pool, err := create(buffers)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, u := range pool.Usage() {
			if u.Free != u.Total {
				t.Errorf("%d of %d buffers of %d bytes came home", u.Free, u.Total, u.Size)
			}
		}
		pool.Close()
	})
	return pool
}

func TestEveryBufferIsGivenOnce(t *testing.T) {
	for name, create := range map[string]func(int) (*Pool, error){"shared": NewPool, "private": NewPrivatePool} {
		t.Run(name, func(t *testing.T) {
			pool := audited(t, create, 2500) // more than one huge page holds
			cache := Cache{pool: pool}
			for range 2 { // the second time from what was freed
				var all []Packet
				for _, u := range pool.Usage() {
					for range u.Total {
						p, ok := cache.Alloc(u.Size - Headroom)
						if !ok {
							t.Fatalf("buffers of %d bytes ran out early", u.Size)
						}
						all = append(all, p)
					}
				}
				for _, length := range []int{0, MaxFrame + 1, MaxItem} {
					if _, ok := cache.Alloc(length); ok {
						t.Fatalf("an empty pool found %d bytes", length)
					}
				}
				slices.SortFunc(all, func(a, b Packet) int { return cmp.Compare(a.Buffer, b.Buffer) })
				for i, p := range all {
					if i > 0 && (all[i-1].End > uint32(p.Buffer) || all[i-1].Buffer.Slot() == p.Buffer.Slot()) {
						t.Fatalf("%+v overlaps %+v", p, all[i-1])
					}
					if int(p.Buffer.Slot()) >= pool.Slots() || int(p.End)+IP6Len > len(pool.memory) {
						t.Fatalf("%+v is outside the pool", p)
					}
					if shared := int(p.End) <= len(pool.Frames()); shared != (p.End-p.Start == MaxFrame) {
						t.Fatalf("devices share exactly the ordinary buffers, but for %+v it is %v", p, shared)
					}
					cache.Free(p.Buffer)
				}
				cache.Flush()
			}
		})
	}
}

func TestAllocTakesTheSmallestSizeThatFits(t *testing.T) {
	pool := audited(t, NewPrivatePool, 1)
	cache, sizes := Cache{pool: pool}, pool.Usage()
	for length, class := range map[int]int{
		0: 0, MaxFrame: 0, MaxFrame + 1: 1, 9014: 1, sizes[1].Size - Headroom: 1, sizes[1].Size - Headroom + 1: 2, MaxItem: 2,
	} {
		p, ok := cache.Alloc(length)
		if used := pool.Usage()[class]; !ok || int(p.End-p.Start) != length || used.Free != used.Total-1 {
			t.Fatalf("%d bytes gave %+v, %v, and left %+v", length, p, ok, pool.Usage())
		}
		cache.Free(p.Buffer)
		cache.Flush()
	}
	if p, ok := cache.Alloc(sizes[2].Size); ok {
		t.Errorf("an item too large for any buffer got %+v", p)
	}
}

func TestTakeGivesWhatThereIs(t *testing.T) {
	cache := Cache{pool: audited(t, NewPrivatePool, 1500)}
	space := make([]Buffer, 2000)
	if first, second := cache.Take(space[:700]), cache.Take(space[700:]); first != 700 || second != 800 {
		t.Fatalf("took %d and %d", first, second)
	}
	for _, b := range space[:1500] {
		cache.Free(b)
	}
	if free := cache.pool.Usage()[0].Free; cache.Len() > CacheSize || cache.Len()+free != 1500 {
		t.Errorf("the cache keeps %d and the pool has %d", cache.Len(), free)
	}
	cache.Flush()
}

func TestThreadsNeverShareABuffer(t *testing.T) {
	pool := audited(t, NewPrivatePool, 1500) // few enough to run out
	var threads sync.WaitGroup
	for thread := range 4 {
		threads.Go(func() {
			cache, random := Cache{pool: pool}, rand.New(rand.NewPCG(3, uint64(thread)))
			defer cache.Flush()
			for round := range 200 {
				mark := []byte{byte(thread), byte(round)}
				var mine []Packet
				for range random.IntN(700) {
					if p, ok := cache.Alloc([]int{60, 60, 60, 9000, MaxItem}[random.IntN(5)]); ok {
						copy(pool.Bytes(p.Start, p.End), mark)
						mine = append(mine, p)
					}
				}
				for _, p := range mine {
					if !bytes.HasPrefix(pool.Bytes(p.Start, p.End), mark) {
						t.Errorf("another thread wrote to buffer %d", p.Buffer)
						return
					}
					cache.Free(p.Buffer)
				}
			}
		})
	}
	threads.Wait()
}

func TestPoolSizeIsBounded(t *testing.T) {
	for _, buffers := range []int{-1, 0, MaxBuffers + 1} {
		if _, err := NewPool(buffers); err == nil {
			t.Errorf("a pool of %d buffers was made", buffers)
		}
	}
	if _, size, err := measurePool(MaxBuffers); err != nil || size >= 1<<32 {
		t.Errorf("the largest pool takes %d bytes: %v", size, err)
	}
}
