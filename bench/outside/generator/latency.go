package generator

import (
	"math"
	"math/bits"
	"time"
)

// Latency sums up the packets that came back. The percentiles are at most 1/64 too high.
type Latency struct{ P50, P99, P999, Max time.Duration }

const precision = 6 // bits kept after a value's first

type histogram struct {
	counts  [64 << precision]int64
	total   int64
	longest time.Duration
}

func (h *histogram) add(d time.Duration) {
	d = max(d, 0)
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.counts[shift<<precision+int(d>>shift)]++
	h.total++
	h.longest = max(h.longest, d)
}

func (h *histogram) quantile(q float64) time.Duration {
	bucket, left := 0, int64(math.Ceil(q*float64(h.total)))
	for ; left > h.counts[bucket]; bucket++ {
		left -= h.counts[bucket]
	}
	shift := max(bucket>>precision-1, 0)
	return min(time.Duration(bucket-shift<<precision+1)<<shift-1, h.longest)
}

func (h *histogram) latency() Latency {
	return Latency{h.quantile(0.5), h.quantile(0.99), h.quantile(0.999), h.longest}
}
