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
		t.count(id, f, d, v, r)
	}
	if f.state != was || !answered {
		t.grade(id, f)
	}
	return verdict
}

// Observe counts row r in its flow whatever the verdict, and starts a flow with any packet. It
// returns the flow if it is new, and false if there was no room for it. ICMP errors are not counted
// in the flow that they quote.
func (t *Table) Observe(l *Lookup, v *vector.Vector, r vector.Row) (opened *Flow, room bool) {
	tcp := v.Proto[r] == vector.ProtoTCP
	if l.Role[r] >= Error || tcp && !v.TransportWhole(r) {
		return nil, true
	}
	switch id := t.Find(l, r); { // again, since an earlier row may have opened or ended it
	case id == 0:
	case !tcp:
		t.Touch(l, v, []vector.Row{r})
		return nil, true
	case t.details.Items[id].tcp.isAnother(l.Direction(r, t.Flow(id)), v.TCP(r)):
		t.End(id)
	default:
		if t.Track(l, v, r) > Ignore {
			t.count(id, t.Flow(id), l.Direction(r, t.Flow(id)), v, r)
		}
		return nil, true
	}
	id := t.Open(l, v, r)
	if id == 0 {
		return nil, false
	}
	t.details.Items[id].tcp.trust() // a capture may miss packets, and is not the judge of them
	if t.History {
		t.Flow(id).flags |= lasting
		t.grade(id, t.Flow(id))
	}
	return t.Flow(id), true
}
