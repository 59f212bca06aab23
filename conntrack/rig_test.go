package conntrack

import (
	"net/netip"
	"testing"
	"time"

	"weft/test/packets"
	"weft/vector"
)

// rig gives a table packets, one at a time.
type rig struct {
	*Table
	t      *testing.T
	lookup Lookup
	vector vector.Vector
	now    int64
}

func newTable(t *testing.T, limit int, key byte) *Table {
	t.Helper()
	table, err := NewTable(limit, vector.NewHasher([32]byte{key}, "test"), vector.Sparse)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(table.Release)
	return table
}

func newRig(t *testing.T, limit int) *rig {
	t.Helper()
	pool, err := vector.NewPrivatePool(1)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{Table: newTable(t, limit, 0), t: t}
	r.vector.Attach(pool)
	r.wait(1_700_000_000)
	return r
}

func (r *rig) wait(seconds int) {
	r.now += int64(seconds) * int64(time.Second)
	r.Advance(r.now)
}

func (r *rig) resize(limit int) {
	next := newTable(r.t, limit, 0)
	r.MoveTo(next)
	r.Table = next
}

// client returns the packets of a numbered client, which for an odd number is one of IPv6.
func client(n int) packets.IP {
	p := packets.Between("10.0.0.0:0", "10.0.128.0:53")
	src := netip.AddrFrom4([4]byte{10, 0, byte(n * 37), byte(n >> 8)}) // on either side of the server
	if n%2 == 1 {
		p, src = packets.Between("[2001:db8::]:0", "[2001:db8::53]:53"), netip.AddrFrom16([16]byte{0x20, 1, 14: byte(n >> 8), 15: byte(n)})
	}
	p.Src = netip.AddrPortFrom(src, 4000)
	return p
}

// find looks a frame up, as row 0.
func (r *rig) find(frame []byte, zone Zone) ID {
	p := vector.Packet{L3: 14, L4: 14 + 20, End: uint32(len(frame)), Proto: frame[14+9], Time: r.now}
	if frame[14]>>4 == 6 {
		p.L4, p.Proto, p.Flags = 14+40, frame[14+6], vector.Six
	} else {
		p.End = 14 + uint32(frame[16])<<8 + uint32(frame[17])
	}
	copy(r.vector.Memory(0), frame)
	r.vector.Set(0, &p)
	r.Guess(&r.lookup, &r.vector, []vector.Row{0}, zone)
	r.Confirm(&r.lookup, 0)
	return r.lookup.Flow[0]
}

// send counts a frame in its flow, which it opens if need be.
func (r *rig) send(frame []byte) ID {
	switch {
	case r.find(frame, 0) == 0:
		return r.Open(&r.lookup, &r.vector, 0)
	case r.vector.Proto[0] == vector.ProtoTCP:
		r.Track(&r.lookup, &r.vector, 0)
	default:
		r.Touch(&r.lookup, &r.vector, []vector.Row{0})
	}
	return r.lookup.Flow[0]
}

func (r *rig) records() map[netip.AddrPort]Record {
	all := map[netip.AddrPort]Record{}
	for cursor, first := ID(0), true; first || cursor != 0; first = false {
		cursor = r.Scan(cursor, 7, func(record *Record) bool {
			if _, again := all[record.Src]; again {
				r.t.Errorf("%v is listed twice", record.Src)
			}
			all[record.Src] = *record
			return false
		})
	}
	return all
}
