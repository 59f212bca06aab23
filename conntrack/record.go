package conntrack

import "weft/vector"

// Record is a flow as it leaves the table.
type Record struct {
	Tuple
	VRFs           [2]vector.VRF // of the source and the destination
	Path           Path
	State          State
	Outside        vector.Endpoint // 0 unless it is translated
	First, Last    int64
	Packets, Bytes [2]uint64 // by direction
	Expires        uint32    // in seconds from now, or 0 if it never does
}

// stretch returns the last of a bounded number of entries after a cursor, and the next cursor.
func (t *Table) stretch(cursor ID, entries int) (last, next ID) {
	if last = cursor + ID(entries); last >= t.highest {
		return t.highest, 0
	}
	return last, last
}

// Scan shows visit the flows among a bounded number of entries, starting after the cursor, and
// removes those for which it returns true. It returns the cursor to go on from, or 0 at the end. A
// flow that lasts throughout a scan is shown once.
func (t *Table) Scan(cursor ID, entries int, visit func(*Record) (remove bool)) (next ID) {
	last, next := t.stretch(cursor, entries)
	for id := cursor + 1; id <= last; id++ {
		if f := t.Flow(id); f.key != (Key{}) && (t.expired(f) || visit(t.record(id))) {
			t.finish(id, Cleared)
		}
	}
	return next
}

func (t *Table) record(id ID) *Record {
	t.Read(id, &t.scanned)
	return &t.scanned
}

// Read fills in the record of a flow.
func (t *Table) Read(id ID, r *Record) {
	f := t.Flow(id)
	*r = Record{
		Tuple: t.Tuple(id), Path: f.Paths[Original], State: f.state, Outside: vector.NewEndpoint(f.address, f.port),
		VRFs:  [2]vector.VRF{t.vrfOf(f.key, uint8(f.flags)), t.vrfOf(f.key, ^uint8(f.flags))},
		First: t.details.Items[id].first, Last: f.last,
	}
	if !f.has(lasting) && !f.overdue(t.tick) {
		r.Expires = f.deadline - t.tick
	}
	var high [2]count
	if f.has(carried) {
		high = t.carries.Items[id]
	}
	for d, low := range f.counts {
		r.Packets[d] = uint64(high[d].packets)<<32 | uint64(low.packets)
		r.Bytes[d] = uint64(high[d].bytes)<<32 | uint64(low.bytes)
	}
}
