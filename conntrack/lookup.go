package conntrack

import (
	"bytes"
	"encoding/binary"

	"weft/vector"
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
	lines  [vector.Size]uint32 // to prefetch
	wide   [vector.Size]wide
}

// Tuple returns the tuple of a row that has a key.
func (l *Lookup) Tuple(r vector.Row) Tuple { return l.keys[r].tuple(&l.wide[r], l.flip[r]) }

// Direction returns the way that row r goes within its flow.
func (l *Lookup) Direction(r vector.Row, f *Flow) Direction {
	return Direction(l.flip[r]^f.flip) & 1
}

// Lookup keys each row and finds its flow. It goes over the rows in passes, so that each pass finds
// in the cache what the one before asked for. Expired flows are not found.
func (t *Table) Lookup(l *Lookup, v *vector.Vector, rows []vector.Row, zone Zone) {
	for i, r := range rows {
		l.Role[r] = Member
		// Nearly every packet is whole TCP or UDP over IPv4, and needs no more thought than this.
		if proto := v.Proto[r]; v.Flags[r]&^vector.Captured == 0 && v.L4[r]+vector.UDPLen <= v.End[r] &&
			(proto == vector.ProtoTCP || proto == vector.ProtoUDP) {
			h, ports := v.IP4(r), v.UDP(r)
			src, dst := binary.BigEndian.Uint32(h.Src()[:]), binary.BigEndian.Uint32(h.Dst()[:])
			l.keys[r], l.flip[r] = makeKey(end(src, ports.SrcPort()), end(dst, ports.DstPort()), kindUsed|uint16(proto), zone)
		} else {
			l.Role[r] = t.keyPacket(l, v, r, zone)
		}
		l.bucket[r], l.tags[r] = t.home(l.keys[r])
		l.lines[uint8(i)] = l.bucket[r]
	}
	vector.Prefetch(t.buckets.Items, l.lines[:len(rows)])
	buckets := t.buckets.Items
	for i, r := range rows {
		id := buckets[l.bucket[r]].likely(l.tags[r])
		l.Flow[r], l.lines[uint8(i)] = id, uint32(id)
	}
	vector.Prefetch(t.flows.Items, l.lines[:len(rows)])
	flows := t.flows.Items
	for _, r := range rows {
		if f := &flows[l.Flow[r]]; f.key != l.keys[r] || f.key.six() || t.expired(f) || l.Role[r] == Keyless {
			t.Find(l, r)
		}
	}
}

// Find looks again for the flow of a row that has been through [Table.Lookup].
func (t *Table) Find(l *Lookup, r vector.Row) ID {
	l.Flow[r] = 0
	if l.Role[r] == Keyless {
		return 0
	}
	id := t.search(l.keys[r], &l.wide[r], l.bucket[r], l.tags[r])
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
