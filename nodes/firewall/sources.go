package firewall

import (
	"sync/atomic"

	"weft/dataplane"
	"weft/vector"
)

// sources limits the rate of each source, for all workers together. Its memory is fixed: a source
// without a cell takes the one nearest to being full, so a flood of forged sources that each send
// once neither displaces a source that is being held back, nor holds back any other.
type sources struct {
	hasher vector.Hasher
	cells  [1 << 16][4]atomic.Uint64 // a limiter's time, above a tag
}

const (
	tagMask  = 1<<13 - 1
	timeUnit = 1 << 10 // nanoseconds

	// maxSourceRate keeps the rounding to timeUnit within 1%.
	maxSourceRate = 10_000
)

// allow counts an IPv6 source by its first 64 bits, since one host can use all the rest.
func (s *sources) allow(p *point, r *rule, now int64) bool {
	hash := s.hasher.Pair(p[wordSrc], uint64(r.serial)<<16|p[wordKind]&bitSix)
	cells, tag := &s.cells[hash>>48], hash&tagMask
	for {
		cell, old := &cells[0], cells[0].Load()
		for i := 1; i < len(cells) && old&tagMask != tag; i++ {
			if other := cells[i].Load(); other < old || other&tagMask == tag {
				cell, old = &cells[i], other
			}
		}
		var limiter dataplane.Limiter
		if old&tagMask == tag {
			limiter = dataplane.Limiter(old / (tagMask + 1) * timeUnit)
		}
		if !limiter.Allow(now, r.sourceRate, r.sourceRate) {
			return false
		}
		if cell.CompareAndSwap(old, uint64(limiter)/timeUnit*(tagMask+1)|tag) {
			return true
		}
	}
}
