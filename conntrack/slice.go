package conntrack

import "weft/vector"

// Slice is the part of a flow's life that has yet to be accounted for. The slices of a flow add up to its counts.
type Slice struct {
	// Since is no later than its first packet. Only in a flow's first slice is it exact.
	Since          int64
	Packets, Bytes [2]uint64 // by direction
	// TCPFlags is the SYN, FIN and RST that each side has sent in the slice, and ACK if it has ever sent one.
	TCPFlags [2]uint8
}

// mark is where the last slice of a flow ended.
type mark struct {
	at             int64
	packets, bytes [2]uint64
}

func (t *Table) markOf(id ID) mark {
	if t.Flow(id).has(marked) {
		return t.marks.Items[id]
	}
	return mark{at: t.details.Items[id].first}
}

// Cut ends the current slice of a flow, whose record is given, and starts another.
func (t *Table) Cut(id ID, r *Record, s *Slice) {
	m := t.markOf(id)
	s.Since = min(m.at, r.Last)
	for d := range s.Packets {
		s.Packets[d], s.Bytes[d], s.TCPFlags[d] = r.Packets[d]-m.packets[d], r.Bytes[d]-m.bytes[d], 0
		if p := &t.details.Items[id].tcp.peers[d]; r.Proto == vector.ProtoTCP {
			if s.TCPFlags[d] = p.seen; p.has(sentACK) {
				s.TCPFlags[d] |= vector.ACK
			}
			p.seen &= vector.ACK
		}
	}
}

// Account notes that all of a record has been accounted for, in a flow that goes on.
func (t *Table) Account(id ID, r *Record) {
	t.Flow(id).flags |= marked
	t.marks.Items[id] = mark{max(r.Last, t.now), r.Packets, r.Bytes}
}

// Due shows use the flows, among a bounded number of entries, whose slice has packets and either
// began so many nanoseconds ago or has been idle for so many. Its cursor works as that of Scan.
func (t *Table) Due(cursor ID, entries int, active, idle int64, use func(id ID, idle bool)) (next ID) {
	last, next := t.stretch(cursor, entries)
	for id := cursor + 1; id <= last; id++ {
		f, m := t.Flow(id), &t.marks.Items[id]
		switch {
		case f.key == Key{} || f.has(retired):
		case f.has(marked) && f.counts[0].packets == uint32(m.packets[0]) && f.counts[1].packets == uint32(m.packets[1]):
			m.at = t.now // so that a slice after a pause starts with its packets
		case t.now-f.last >= idle || idle == 0:
			use(id, true)
		case t.now-t.markOf(id).at >= active:
			use(id, false)
		}
	}
	return next
}
