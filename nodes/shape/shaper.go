package shape

import (
	"time"

	"weft/dataplane"
	"weft/nodes/police"
	"weft/nodes/police/meter"
	"weft/vector"
)

const (
	// gather is how much credit a worker lets build up before it wakes, so as to send several packets.
	gather = 500 * time.Microsecond
	// catchUp is how much of a worker's lateness is made good, while packets were waiting.
	catchUp = 10 * time.Millisecond
)

// ledger is what lasts of a shaper on one worker.
type ledger struct {
	dataplane.Collected
	credit  meter.Span // a packet leaves while there is any, and may overdraw it
	at      int64      // when that was so
	tallies [classes]tally
}

type tally struct {
	sent, bytes, dropped uint64
	queued               int
	longestWait          int64
}

type shaper struct {
	*profile
	*ledger
	budget  *budget
	queues  [classes]queue
	waiting uint8 // a bit for each class that has packets
}

type queue struct {
	held   dataplane.Held
	length meter.Span
	weight int
}

// start takes stock of the packets that the last plan left.
func (n *shaper) start() {
	n.credit = max(n.credit, -n.tariff.Cost(vector.MaxFrame)) // it may be a debt run up at a far lower rate
	for c := range classes {
		n.tallies[c].queued = 0
		for p := range n.queues[c].held.All {
			n.count(c, 1, p.Buffer, p.End+p.Cut-p.Start)
		}
	}
}

// count adds a packet to a queue's sums, or with a sign of -1 takes it out.
func (n *shaper) count(c class, sign int, buffer vector.Buffer, length uint32) {
	q, weight := &n.queues[c], sign*n.budget.weigh(buffer)
	q.length += meter.Span(sign) * n.tariff.Cost(length)
	q.weight += weight
	n.budget.free -= weight
	if n.tallies[c].queued += sign; n.tallies[c].queued > 0 {
		n.waiting |= 1 << c
	} else {
		n.waiting &^= 1 << c
	}
}

func (n *shaper) earn(now int64) {
	most := n.tariff.Depth
	if n.waiting != 0 {
		most += meter.SpanOf(catchUp)
	}
	elapsed := min(time.Duration(now-n.at), 10*meter.LongestBurst)
	n.credit, n.at = min(n.credit+meter.SpanOf(elapsed), most), now
}

func (n *shaper) spend(c class, length uint32) {
	n.credit -= n.tariff.Cost(length)
	n.tallies[c].sent++
	n.tallies[c].bytes += uint64(length)
}

func (n *shaper) handOver(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		b.Hand(r, toOwner, n.owner)
	}
}

func (n *shaper) process(b *dataplane.Batch, rows []dataplane.Row) {
	n.earn(b.Now)
	for _, r := range rows {
		c, length := n.classes[police.MarkingOf(b.Frame(r))], b.End[r]+b.Cut[r]-b.Start[r]
		switch q := &n.queues[c]; {
		case n.credit > 0 && n.waiting&(2<<c-1) == 0:
			n.spend(c, length)
		case q.length < n.length && n.tallies[c].queued < n.packets && n.budget.allows(q.weight, n.budget.weigh(b.Buffer[r])):
			n.count(c, 1, b.Buffer[r], length)
			b.Next[r], b.Time[r] = toQueue+dataplane.Edge(c), b.Now
		default:
			n.tallies[c].dropped++
			b.Next[r] = overflow + dataplane.Edge(c)
		}
	}
}

func (n *shaper) tick(b *dataplane.Batch) {
	if n.waiting == 0 {
		return
	}
	n.earn(b.Now)
	for c, sent := high, 0; c < classes; c++ {
		for ; n.tallies[c].queued > 0 && n.credit > 0; sent++ {
			if sent == vector.Size || !n.send(b, c) { // the device must have its turn
				b.WakeAt(b.Now)
				return
			}
		}
	}
	if n.waiting != 0 {
		b.WakeAt(b.Now + int64((min(meter.SpanOf(gather), n.tariff.Depth/2) - n.credit).Duration()))
	}
}

func (n *shaper) send(b *dataplane.Batch, c class) bool {
	p := b.Forward(n.queues[c].held, delayed)
	if p == nil {
		return false
	}
	length := p.End + p.Cut - p.Start
	n.count(c, -1, p.Buffer, length)
	n.spend(c, length)
	n.tallies[c].longestWait, p.Time = max(n.tallies[c].longestWait, b.Now-p.Time), b.Now
	return true
}
