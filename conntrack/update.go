package conntrack

import "weft/vector"

// add counts a packet, and reports whether that took either count past 32 bits.
func (c *count) add(length uint32) (wrapped bool) {
	c.packets++
	c.bytes += length
	return c.bytes < length || c.packets == 0
}

func (t *Table) count(id ID, f *Flow, d Direction, v *vector.Vector, r vector.Row) {
	if f.last = v.Time[r]; f.counts[d&1].add(v.IPLength(r)) {
		t.carry(id, d, v.IPLength(r))
	}
}

func (t *Table) carry(id ID, d Direction, length uint32) {
	f, high := &t.flows.Items[id], &t.carries.Items[id][d]
	f.flags |= carried
	if f.counts[d].bytes < length {
		high.bytes++
	}
	if f.counts[d].packets == 0 {
		high.packets++
	}
}

// Touch counts rows in their flows, which are not TCP, and keeps the flows alive.
func (t *Table) Touch(l *Lookup, v *vector.Vector, rows []vector.Row) {
	for _, r := range rows {
		f := t.Flow(l.Flow[r])
		d := l.Direction(r, f)
		if State(d)&^f.state != 0 { // from unreplied to replied
			f.state++
			t.grade(l.Flow[r], f)
		}
		t.refresh(f, false)
		// A sieve may have counted a later packet first.
		if f.last = max(f.last, v.Time[r]); f.counts[d].add(v.IPLength(r)) {
			t.carry(l.Flow[r], d, v.IPLength(r))
		}
	}
}

// PrefetchTCP starts loading what [Table.Track] will need for the rows.
func (t *Table) PrefetchTCP(l *Lookup, rows []vector.Row) {
	for i, r := range rows {
		l.lines[uint8(i)] = uint32(l.Flow[r])
	}
	vector.Prefetch(t.details.Items, l.lines[:len(rows)])
}

// Track judges the TCP segment in row r by its connection. It counts those that may pass.
func (t *Table) Track(l *Lookup, v *vector.Vector, r vector.Row) Verdict {
	id := l.Flow[r]
	f, c := t.Flow(id), &t.details.Items[id].tcp
	var s segment
	s.read(v, r)
	d := l.Direction(r, f)
	was, answered := f.state, f.counts[Reply].packets != 0
	verdict := c.track(&f.state, d, &s)
	if verdict == Accept {
		t.refresh(f, c.doubtful(f.state, &s))
	}
	if verdict <= Ignore {
		if t.count(id, f, d, v, r); s.flags != vector.ACK {
			c.peers[d&1].seen |= s.flags
		}
	}
	if f.state != was || !answered {
		t.grade(id, f)
	}
	return verdict
}

// Sighting is what [Table.Observe] has made of a packet.
type Sighting uint8

// The sightings.
const (
	Counted Sighting = iota
	Opened
	// Uncounted packets can be in no flow. ICMP errors are not counted in the flow that they quote.
	Uncounted
	// Crowded packets found no room for their flow.
	Crowded
)

// Observe counts row r in its flow whatever the verdict, and starts a flow with any packet.
func (t *Table) Observe(l *Lookup, v *vector.Vector, r vector.Row) Sighting {
	tcp := v.Proto[r] == vector.ProtoTCP
	if l.Role[r] >= Error || tcp && !v.TransportWhole(r) {
		return Uncounted
	}
	switch id := t.Find(l, r); { // again, since an earlier row may have opened or ended it
	case id == 0:
	case !tcp:
		t.Touch(l, v, []vector.Row{r})
		return Counted
	case t.details.Items[id].tcp.isAnother(l.Direction(r, t.Flow(id)), v.TCP(r)):
		t.End(id, Reopened)
	default:
		f := t.Flow(id)
		d := l.Direction(r, f)
		if t.Track(l, v, r) > Ignore { // as when the other direction goes another way
			t.count(id, f, d, v, r)
			t.refresh(f, false)
		}
		t.details.Items[id].tcp.peers[d].seen |= v.TCP(r).Flags() & significantFlags
		return Counted
	}
	id := t.Open(l, v, r)
	if id == 0 {
		return Crowded
	}
	t.details.Items[id].tcp.trust() // a capture may miss packets, and is not the judge of them
	if t.History {
		t.Flow(id).flags |= lasting
		t.grade(id, t.Flow(id))
	}
	return Opened
}
