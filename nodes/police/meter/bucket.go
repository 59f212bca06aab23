package meter

import (
	"sync/atomic"
	"time"

	"weft/vector"
)

// Bucket is a token bucket that workers share, kept as the time at which it will be full again. A
// packet passes while anything is left, and may overdraw it, so long packets fare no worse than short ones.
type Bucket struct{ full atomic.Int64 }

// horizon is above any true debt. The clock wraps, so a time beyond it is one long past.
const horizon = 100 * LongestBurst

func debt(full, now int64) Span {
	if owed := Span(full - now*perNanosecond); full != 0 && owed > 0 && owed < SpanOf(horizon) {
		return owed
	}
	return 0
}

// Debt returns how far the bucket is from full.
func (b *Bucket) Debt(now int64) Span { return debt(b.full.Load(), now) }

// Fill forgives the debt.
func (b *Bucket) Fill() { b.full.Store(0) }

func (b *Bucket) charge(now int64, cost Span) {
	for {
		old := b.full.Load()
		if b.full.CompareAndSwap(old, int64(SpanOf(time.Duration(now))+debt(old, now)+cost)) {
			return
		}
	}
}

// Tab is what one worker draws from buckets during one vector. It reads each bucket once and writes
// it once. Workers that draw at the same moment may overdraw a bucket together, which then stays
// empty for that much longer, so the total keeps to the rate.
type Tab struct {
	lines [vector.Size]line
	open  vector.Mask
	space [vector.Size]vector.Row
}

type line struct {
	bucket      *Bucket
	refusals    *atomic.Uint64
	left, spent Span
	refused     uint64
}

// Account is a bucket as a [Tab] knows it.
type Account struct {
	*Bucket
	// Line is any number that is always the same for the bucket, and seldom that of another.
	Line uint8
	// Refusals, if set, counts the packets that found it empty.
	Refusals *atomic.Uint64
}

// Draw reports whether a packet may pass.
func (t *Tab) Draw(a Account, tariff *Tariff, length uint32, now int64) bool {
	l := &t.lines[a.Line]
	if l.bucket != a.Bucket {
		l.settle(now)
		l.bucket, l.refusals, l.left = a.Bucket, a.Refusals, tariff.Depth-a.Debt(now)
		t.open.Add(a.Line)
	}
	if l.left <= 0 {
		l.refused++
		return false
	}
	cost := tariff.Cost(length)
	l.left, l.spent = l.left-cost, l.spent+cost
	return true
}

// Settle charges the buckets. It ends every vector.
func (t *Tab) Settle(now int64) {
	for _, i := range t.open.List(&t.space) {
		t.lines[i].settle(now)
	}
	t.open = vector.Mask{}
}

// SettleLine charges the bucket that is on one line, if any is.
func (t *Tab) SettleLine(line uint8, now int64) { t.lines[line].settle(now) }

func (l *line) settle(now int64) {
	if l.spent > 0 {
		l.bucket.charge(now, l.spent)
	}
	if l.refused > 0 && l.refusals != nil {
		l.refusals.Add(l.refused)
	}
	*l = line{}
}
