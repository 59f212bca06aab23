package conntrack

// Record is a flow as it leaves the table.
type Record struct {
	Tuple
	Path           Path
	State          State
	First, Last    int64
	Packets, Bytes [2]uint64 // by direction
	Expires        uint32    // in seconds from now, or 0 if it never does
}

// Scan appends the flows among a bounded number of entries, starting after the cursor. It returns
// the cursor to go on from, or 0 at the end. A flow that lasts throughout a scan appears once.
func (t *Table) Scan(records []Record, cursor ID, entries int) (_ []Record, next ID) {
	end := min(cursor+ID(entries), t.highest)
	for id := cursor + 1; id <= end; id++ {
		if t.listed(t.Flow(id)) {
			records = append(records, t.record(id))
		}
	}
	if end == t.highest {
		return records, 0
	}
	return records, end
}

func (t *Table) record(id ID) Record {
	f := t.Flow(id)
	r := Record{Tuple: t.Tuple(id), Path: f.Paths[Original], State: f.state,
		First: t.details.Items[id].first, Last: f.last}
	if !f.lasting {
		r.Expires = f.deadline - t.tick
	}
	var high [2]count
	if f.carried {
		high = t.carries.Items[id]
	}
	for d, low := range f.counts {
		r.Packets[d] = uint64(high[d].packets)<<32 | uint64(low.packets)
		r.Bytes[d] = uint64(high[d].bytes)<<32 | uint64(low.bytes)
	}
	return r
}

// Clear removes the flows among a bounded number of entries. Its cursor works as that of Scan.
func (t *Table) Clear(cursor ID, entries int) (next ID) {
	end := min(cursor+ID(entries), t.highest)
	for id := cursor + 1; id <= end; id++ {
		if t.Flow(id).key != (Key{}) {
			t.Remove(id)
		}
	}
	if end == t.highest {
		return 0
	}
	return end
}
