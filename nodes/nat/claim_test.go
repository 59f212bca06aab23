package nat

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

func TestClaimAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 300 {
		var taken [8]atomic.Uint64
		var barred portBitmap
		low := random.IntN(300)
		high, allowed := low+1+random.IntN(200), random.Uint64()|random.Uint64()
		for i := range taken {
			barred[i] = random.Uint64() & random.Uint64()
		}
		free := map[int]bool{}
		for n := low; n < high; n++ {
			if (allowed&^barred[n/64])>>(n%64)&1 != 0 {
				free[n] = true
			}
		}
		for len(free) > 0 {
			n := claim(taken[:], &barred, low, high, random.Uint64(), allowed)
			if !free[n] {
				t.Fatalf("from %d up to %d it gave %d, while these are free: %v", low, high, n, free)
			}
			if random.IntN(4) == 0 {
				unclaim(taken[:], n)
			} else {
				delete(free, n)
			}
		}
		if n := claim(taken[:], &barred, low, high, random.Uint64(), allowed); n != -1 {
			t.Fatalf("from %d up to %d it gave %d, while none is free", low, high, n)
		}
	}
}

func TestWorkersNeverClaimOnePort(t *testing.T) {
	var taken [64]atomic.Uint64
	var claims [64 * 64]atomic.Int32
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for range len(claims) / 4 {
				claims[claim(taken[:], nil, 0, len(claims), 0, ^uint64(0))].Add(1)
			}
		})
	}
	workers.Wait()
	for n := range claims {
		if got := claims[n].Load(); got != 1 {
			t.Fatalf("port %d was claimed %d times", n, got)
		}
	}
}
