package firewall

import (
	"math"
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/vector"
)

// sources limits the rate of each source, for all workers together. Its memory is fixed: a source
// without a cell takes the one nearest to being full, so a flood of forged sources that each send
// once neither displaces a source that is being held back, nor holds back any other.
type sources struct {
	hasher vector.Hasher
	cells  [1 << 16][4]atomic.Uint64 // the low bits of a limiter's time, above a tag
}

const (
	tagBits  = 20
	tagMask  = 1<<tagBits - 1
	timeUnit = 1 << 10 // nanoseconds

	// maxSourceRate keeps the rounding to timeUnit within 1%.
	maxSourceRate = 10_000
)

func stamp(at int64) uint64 { return uint64(at) / timeUnit << tagBits }

// debt returns how long a cell's bucket needs to fill. That is a second at most, and a little more by
// another worker's clock, so any other time is in the past.
func debt(cell uint64, now int64) int64 {
	if ahead := int64((cell - stamp(now)) >> tagBits * timeUnit); ahead < int64(time.Minute) {
		return ahead
	}
	return 0
}

// allow counts an IPv6 source by its first 64 bits, since one host can use all the rest.
func (s *sources) allow(p *point, vrf vector.VRF, r *rule, now int64) bool {
	hash := s.hasher.Pair(p[wordSrc], uint64(r.serial)<<32|uint64(vrf)<<16|p[wordKind]&bitSix)
	cells, tag := &s.cells[hash>>48], hash&tagMask
	for {
		at, old, least := 0, uint64(0), int64(math.MaxInt64)
		limiter := dataplane.Limiter(now)
		for i := range cells {
			cell := cells[i].Load()
			if owed := debt(cell, now); cell&tagMask == tag {
				at, old, limiter = i, cell, dataplane.Limiter(now/timeUnit*timeUnit+owed)
				break
			} else if owed < least {
				at, old, least = i, cell, owed
			}
		}
		if !limiter.Allow(now, r.sourceRate, r.sourceRate) {
			return false
		}
		if cells[at].CompareAndSwap(old, stamp(int64(limiter))|tag) {
			return true
		}
	}
}
