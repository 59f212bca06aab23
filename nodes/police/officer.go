package police

import (
	"weft/dataplane"
	"weft/nodes/police/meter"
	"weft/vector"
)

// Reason is why policers drop.
const Reason = "over the policer's rate"

// Officer polices vectors on one worker. A node books rows, and has them judged before it returns.
type Officer struct {
	dataplane.Collected
	tab      meter.Tab
	bookings [vector.Size]booking
	booked   int
	homes    [vector.Size]uint32
}

type booking struct {
	policer *Policer
	who     subscriber
	hash    uint64
	row     dataplane.Row
	side    uint8
}

// NewOfficer returns the worker's officer.
func NewOfficer(s *dataplane.Setup) (*Officer, error) {
	return dataplane.Keep(s, "officer", func() (*Officer, error) { return &Officer{}, nil })
}

// Book puts row r before a policer, if there is one. The side says which way it goes: it is the
// end of the packet at which the subscriber is, or would be.
func (o *Officer) Book(b *dataplane.Batch, r dataplane.Row, p *Policer, side vector.Side) {
	if p == nil {
		return
	}
	k := &o.bookings[uint8(o.booked)]
	if k.policer, k.row, k.side = p, r, uint8(side); p.subscribers != nil {
		k.who = p.subscribers.of(&b.Vector, r, side)
		k.hash = p.subscribers.hash(&k.who)
		o.homes[uint8(o.booked)] = p.subscribers.home(k.hash)
	}
	o.booked++
}

// Judge gives the edge to each booked row that is over its rate.
func (o *Officer) Judge(b *dataplane.Batch, over dataplane.Edge) {
	bookings, worker := o.bookings[:o.booked], b.Worker()
	o.booked = 0
	o.prefetch(bookings)
	for i := range bookings {
		k := &bookings[i]
		p, r := k.policer, k.row
		account := meter.Account{Bucket: &p.buckets[k.side&1].Bucket, Line: p.line + k.side}
		if p.subscribers != nil {
			account = p.subscribers.find(&k.who, k.hash, &o.tab, b.Now)
		}
		length, c := b.End[r]+b.Cut[r]-b.Start[r], &p.counts[worker].passed
		if !o.tab.Draw(account, &p.tariff, length, b.Now) && !p.counts[worker].spares(b, r) {
			b.Next[r], c = over, &p.counts[worker].dropped
		}
		c.packets++
		c.bytes += uint64(length)
	}
	o.tab.Settle(b.Now)
}

func (o *Officer) prefetch(bookings []booking) {
	for first, end := 0, 0; first < len(bookings); first = end {
		table := bookings[first].policer.subscribers
		for end < len(bookings) && bookings[end].policer.subscribers == table {
			end++
		}
		if table != nil {
			vector.Prefetch(table.sets.Items, o.homes[first:end])
		}
	}
}

// spares lets a little ARP and neighbour discovery past an empty bucket, lest an overload become an outage.
func (c *counts) spares(b *dataplane.Batch, r dataplane.Row) bool {
	const perSecond = 100
	return MarkingOf(b.Frame(r)) == Neighborly && c.grace.Allow(b.Now, perSecond, perSecond)
}
