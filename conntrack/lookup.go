package conntrack

import (
	"bytes"
	"encoding/binary"

	"weft/vector"
	"weft/vector/index"
)

// Lookup is the columns that tracking adds to a vector.
type Lookup struct {
	Role [vector.Size]Role
	// Flow is the flow that each row was found to belong to, or 0.
	Flow [vector.Size]ID

	keys   [vector.Size]Key
	flip   [vector.Size]uint8
	tags   [vector.Size]uint8
	bucket [vector.Size]uint32
	lines  [vector.Size]uint32     // to prefetch
	others [vector.Size]vector.Row // that a pass has left
	wide   [vector.Size]wide
}

// Tuple returns the tuple of a row that has a key.
func (l *Lookup) Tuple(r vector.Row) Tuple { return l.keys[r].tuple(&l.wide[r], l.flip[r]) }

// Direction returns the way that row r goes within its flow.
func (l *Lookup) Direction(r vector.Row, f *Flow) Direction {
	return Direction(l.flip[r]^uint8(f.flags)) & 1
}

// Lookup keys each row and finds its flow. It goes over the rows in passes, so that each pass finds
// in the cache what the one before asked for. Expired flows are not found.
func (t *Table) Lookup(l *Lookup, v *vector.Vector, rows []vector.Row, zone Zone) {
	for _, r := range l.keyPlain(v, rows, zone) {
		if l.Role[r] = t.keyPacket(l, v, r, zone); l.Role[r] == Keyless {
			l.keys[r] = Key{lo: kindSix} // no flow has it
		}
	}
	t.hash(l, rows)
	vector.Prefetch(t.index.Items, l.lines[:len(rows)])
	l.guess(t.index.Items, rows)
	vector.Prefetch(t.flows.Items, l.lines[:len(rows)])
	for _, r := range l.confirm(t.flows.Items, t.tick, rows) {
		t.Find(l, r)
	}
}

// Each pass is a function of its own that makes no call, which lets the compiler keep it in registers.

// keyPlain keys whole TCP and UDP packets of IPv4, and returns the other rows.
//
//go:noinline
func (l *Lookup) keyPlain(v *vector.Vector, rows []vector.Row, zone Zone) []vector.Row {
	others := 0
	for _, r := range rows {
		proto := v.Proto[r]
		if v.Flags[r]&(vector.Six|vector.Fragment|vector.NoTransport) != 0 || v.L4[r]+vector.UDPLen > v.End[r] ||
			proto != vector.ProtoUDP && proto != vector.ProtoTCP {
			l.others[uint8(others)] = r
			others++
			continue
		}
		addresses, ports := binary.BigEndian.Uint64(v.IP4(r)[12:]), binary.BigEndian.Uint32(v.UDP(r)[:])
		src, dst := end(uint32(addresses>>32), uint16(ports>>16)), end(uint32(addresses), uint16(ports))
		l.keys[r], l.flip[r] = makeKey(src, dst, kindUsed|uint16(proto), zone)
		l.Role[r] = Member
	}
	return l.others[:others]
}

//go:noinline
func (t *Table) hash(l *Lookup, rows []vector.Row) {
	for i, r := range rows {
		home := t.home(l.keys[r])
		l.bucket[r], l.tags[r], l.lines[uint8(i)] = home.Bucket, home.Tag, home.Bucket
	}
}

//go:noinline
func (l *Lookup) guess(buckets []index.Bucket, rows []vector.Row) {
	for i, r := range rows {
		id := buckets[l.bucket[r]].Likely(l.tags[r])
		l.Flow[r], l.lines[uint8(i)] = ID(id), id
	}
}

// confirm returns the rows whose guess is wrong, or takes more than one cache line to confirm.
//
//go:noinline
func (l *Lookup) confirm(flows []Flow, tick uint32, rows []vector.Row) []vector.Row {
	doubtful := 0
	for _, r := range rows {
		f, key := &flows[l.Flow[r]], &l.keys[r]
		if (f.key.lo^key.lo)|(f.key.hi^key.hi)|key.lo&kindSix != 0 || f.overdue(tick) {
			l.others[uint8(doubtful)] = r
			doubtful++
		}
	}
	return l.others[:doubtful]
}

func (t *Table) home(key Key) index.Home { return t.index.Home(t.hasher.Pair(key.lo, key.hi)) }

func (l *Lookup) home(r vector.Row) index.Home {
	return index.Home{Bucket: l.bucket[r], Tag: l.tags[r]}
}

func (t *Table) search(key Key, addresses *wide, home index.Home) ID {
	for id := range t.index.Candidates(home) {
		if t.Flow(ID(id)).key == key && (!key.six() || t.wide.Items[id] == *addresses) {
			return ID(id)
		}
	}
	return 0
}

// Find looks again for the flow of a row that has been through [Table.Lookup].
func (t *Table) Find(l *Lookup, r vector.Row) ID {
	l.Flow[r] = 0
	if l.Role[r] == Keyless {
		return 0
	}
	id := t.search(l.keys[r], &l.wide[r], l.home(r))
	if id != 0 && t.expired(t.Flow(id)) {
		t.Remove(id)
		return 0
	}
	l.Flow[r] = id
	return id
}

func (t *Table) keyPacket(l *Lookup, v *vector.Vector, r vector.Row, zone Zone) Role {
	flags, proto, segment := v.Flags[r], v.Proto[r], v.Segment(r)
	watched := flags&vector.Observed != 0
	// A first fragment has ports, which is enough to count it by, but not to judge it by.
	if flags&vector.NoTransport != 0 || flags&vector.Fragment != 0 && !watched {
		return Keyless
	}
	src, dst := v.AddressBytes(r)
	icmp := proto == vector.ICMPProto(flags)
	switch {
	case (icmp || vector.HasPorts(proto)) && len(segment) < 8:
		return Keyless
	case icmp && v.ICMP(r).IsError(flags):
		quote, ok := v.Quote(r)
		if !ok || !bytes.Equal(quote.Src, dst) || t.key(l, r, quote, zone) == Keyless {
			return Keyless
		}
		return Error
	case watched: // a conversation is with the end of a source route
		dst = v.FinalDestination(r)
	}
	return t.key(l, r, vector.Quote{Src: src, Dst: dst, Proto: proto, Transport: (*[8]byte)(v.UDP(r))}, zone)
}

// key sets the key of row r from the headers of a packet, which may be a quoted one.
func (t *Table) key(l *Lookup, r vector.Row, p vector.Quote, zone Zone) Role {
	kind, role, flags := kindUsed|uint16(p.Proto), Member, vector.Flags(0)
	src, dst := binary.BigEndian.Uint32(p.Src), binary.BigEndian.Uint32(p.Dst)
	if len(p.Src) == 16 {
		kind, flags = kind|kindSix, vector.Six
		src, dst = uint32(t.hasher.Address((*[16]byte)(p.Src))), uint32(t.hasher.Address((*[16]byte)(p.Dst)))
	}
	var srcPort, dstPort uint16
	query := p.Proto == vector.ICMPProto(flags)
	if query {
		h := (*vector.ICMP)(p.Transport)
		role, srcPort, dstPort = queryRole(p.Proto, h.Type()), h.ID(), h.ID()
	} else if vector.HasPorts(p.Proto) {
		h := (*vector.UDP)(p.Transport)
		srcPort, dstPort = h.SrcPort(), h.DstPort()
	}
	key, flip := makeKey(end(src, srcPort), end(dst, dstPort), kind, zone)
	// Without this, one host's ping would open the way for the other's.
	if query && (flip == 1) == (role == Member) {
		key.lo |= kindAsker
	}
	if flags == vector.Six {
		l.wide[r][flip&1], l.wide[r][^flip&1] = [16]byte(p.Src), [16]byte(p.Dst)
	}
	l.keys[r], l.flip[r] = key, flip
	return role
}
