package meter

import (
	"math"
	"time"
)

// Span is a time in 256ths of a nanosecond, which keeps the cost of the shortest frame within 0.4%
// at the highest rate. A bucket holds time, and a packet costs the time that it takes at the rate.
type Span int64

const (
	perNanosecond = 256
	fraction      = 256 // of a Span, in which prices are kept

	// LongestBurst bounds the time that a bucket holds.
	LongestBurst = time.Hour
)

// SpanOf converts a duration.
func SpanOf(d time.Duration) Span { return Span(d) * perNanosecond }

// Duration rounds a span up.
func (s Span) Duration() time.Duration { return time.Duration((s + perNanosecond - 1) / perNanosecond) }

// Tariff is what packets cost at a rate, and how much a bucket holds.
type Tariff struct {
	Depth              Span
	perPacket, perByte uint64
}

// NewTariff makes the tariff of a rate, at which each packet counts as overhead bytes longer.
func NewTariff(r Rate, b Burst, overhead int) (t Tariff) {
	price := float64(SpanOf(time.Second)) * fraction / float64(r.Count)
	if r.Packets {
		t.perPacket = uint64(math.Round(price))
		t.Depth = t.Cost(0) * Span(b.Count)
		return t
	}
	t.perByte = uint64(math.Round(8 * price))
	t.perPacket, t.Depth = t.perByte*uint64(overhead), Span(t.perByte*(b.Count/8)/fraction)
	return t
}

// Cost returns the cost of a packet of so many bytes.
func (t *Tariff) Cost(length uint32) Span {
	return Span((t.perPacket + t.perByte*uint64(length) + fraction/2) / fraction)
}

// In returns what the rate gives in a time, but at least so many full-sized packets.
func (r Rate) In(d time.Duration, packets uint64) Burst {
	count := uint64(float64(r.Count) * d.Seconds())
	if r.Packets {
		return Burst{max(count, packets), true}
	}
	return Burst{Count: 8 * max(count/8, 1500*packets)}
}
