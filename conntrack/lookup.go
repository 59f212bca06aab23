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
	varied bool // not every row is UDP over IPv4
	homes  index.Homes
	lines  [vector.Size]uint32     // to prefetch
	left   [vector.Size]vector.Row // by a sieve
	kinds  [3][vector.Size]vector.Row
	counts [3]int
	wide   [vector.Size]wide
}

// Tuple returns the tuple of a row that has a key.
func (l *Lookup) Tuple(r vector.Row) Tuple { return l.keys[r].tuple(&l.wide[r], l.flip[r]) }

// Direction returns the way that row r goes within its flow.
func (l *Lookup) Direction(r vector.Row, f *Flow) Direction {
	return Direction(l.flip[r]^uint8(f.flags)) & 1
}

// Guess keys each row, and gives it the flow that most likely is its own in VRF 0. It goes over the rows in
// passes, so that each pass finds in the cache what the one before asked for.
func (t *Table) Guess(l *Lookup, v *vector.Vector, rows []vector.Row, zone Zone) {
	l.varied = false
	left := t.sieveKeys(l, v, rows, zone)
	if len(left) == 0 {
		index.Guess(&t.index, &l.homes, rows, &l.Flow, t.flows.Items)
		return
	}
	t.keyRest(l, v, left, zone)
	t.guessRest(l, rows, left)
}

// keyRest keys the rows that the sieve has left.
func (t *Table) keyRest(l *Lookup, v *vector.Vector, left []vector.Row, zone Zone) {
	l.varied = l.varied || len(left) > 0
	l.sortByKind(v, left)
	l.keyFours(v, l.sorted(plainFour), zone)
	for _, r := range l.sorted(plainSix) {
		t.keySix(l, r, v.IP6(r).Src(), v.IP6(r).Dst(), binary.BigEndian.Uint32(v.UDP(r)[:]), kindUsed|uint16(v.Proto[r]), zone)
		l.Role[r] = Member
	}
	for _, r := range l.sorted(other) {
		if l.Role[r] = t.keyPacket(l, v, r, zone); l.Role[r] == Keyless {
			l.keys[r] = noKey
		}
	}
}

// guessRest hashes those of the rows that have yet to be, and guesses for all.
func (t *Table) guessRest(l *Lookup, rows, unhashed []vector.Row) {
	t.hash(l, unhashed)
	vector.Prefetch(t.index.Items, l.lines[:len(unhashed)])
	index.Guess(&t.index, &l.homes, rows, &l.Flow, t.flows.Items)
	for i, r := range l.sorted(plainSix) {
		l.lines[uint8(i)] = uint32(l.Flow[r])
	}
	vector.Prefetch(t.wide.Items, l.lines[:l.counts[plainSix]])
}

// The kinds of row. Plain ones are whole TCP and UDP packets that are not merely watched.
const plainFour, plainSix, other = 0, 1, 2

func (l *Lookup) sorted(kind int) []vector.Row { return l.kinds[kind][:l.counts[kind]] }

// Each pass is a function of its own that makes no call, which lets the compiler keep it in registers.

// sortByKind takes no branch on the kind, which cannot be foreseen.
//
//go:noinline
func (l *Lookup) sortByKind(v *vector.Vector, rows []vector.Row) {
	const plainProtos = uint64(1)<<vector.ProtoTCP | 1<<vector.ProtoUDP
	var fours, sixes, others int
	for _, r := range rows {
		flags := uint32(v.Flags[r])
		six := flags & uint32(vector.Six)
		// A watched packet of IPv6 is keyed by the end of its source route.
		odd := flags&uint32(vector.Fragment|vector.NoTransport) | flags&(six*uint32(vector.Observed)) |
			uint32(^(plainProtos>>v.Proto[r])&1) | (v.End[r]-v.L4[r]-vector.UDPLen)>>31
		odd = min(odd, 1)
		l.kinds[plainFour][uint8(fours)], l.kinds[plainSix][uint8(sixes)], l.kinds[other][uint8(others)] = r, r, r
		fours, sixes, others = fours+int((odd|six)^1), sixes+int(six&^odd), others+int(odd)
	}
	l.counts = [...]int{fours, sixes, others}
}

//go:noinline
func (l *Lookup) keyFours(v *vector.Vector, rows []vector.Row, zone Zone) {
	for _, r := range rows {
		addresses, ports := binary.BigEndian.Uint64(v.IP4(r)[12:]), binary.BigEndian.Uint32(v.UDP(r)[:])
		src, dst := end(uint32(addresses>>32), uint16(ports>>16)), end(uint32(addresses), uint16(ports))
		l.keys[r], l.flip[r] = makeKey(src, dst, kindUsed|uint16(v.Proto[r]), zone)
		l.Role[r] = Member
	}
}

//go:noinline
func (t *Table) hash(l *Lookup, rows []vector.Row) {
	h := &t.forSieves.hasher
	for i, r := range rows {
		home := t.index.Home(h.spread(h.sum(l.keys[r])))
		l.homes.Set(r, home)
		l.lines[uint8(i)] = home.Bucket
	}
}

// Confirm settles the guess for a row.
func (t *Table) Confirm(l *Lookup, r vector.Row) {
	if f := t.Flow(l.Flow[r]); f.key != l.keys[r] || f.key.six() || f.overdue(t.tick) {
		t.Find(l, r)
	}
}

func (t *Table) home(key Key) index.Home {
	return t.index.Home(t.forSieves.hasher.spread(t.forSieves.hasher.sum(key)))
}

func (t *Table) search(key Key, addresses *wide, home index.Home) ID {
	for id := range t.index.Candidates(home) {
		if t.Flow(ID(id)).key == key && (!key.six() || t.wide.Items[id] == *addresses) {
			return ID(id)
		}
	}
	return 0
}

// Find looks again for the flow of a row that has been through [Table.Guess].
func (t *Table) Find(l *Lookup, r vector.Row) ID {
	l.Flow[r] = 0
	if l.Role[r] == Keyless {
		return 0
	}
	id := t.search(l.keys[r], &l.wide[r], l.homes.At(r))
	if id != 0 && t.expired(t.Flow(id)) {
		t.finish(id, Idle)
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
	kind, role, six := kindUsed|uint16(p.Proto), Member, len(p.Src) == 16
	query := six && p.Proto == vector.ProtoICMP6 || !six && p.Proto == vector.ProtoICMP
	var ports uint32
	if h := (*vector.ICMP)(p.Transport); query {
		role, ports = queryRole(p.Proto, h.Type()), uint32(h.ID())<<16|uint32(h.ID())
	} else if vector.HasPorts(p.Proto) {
		ports = binary.BigEndian.Uint32(p.Transport[:])
	}
	if six {
		t.keySix(l, r, (*[16]byte)(p.Src), (*[16]byte)(p.Dst), ports, kind, zone)
	} else {
		l.keys[r], l.flip[r] = makeKey(end(binary.BigEndian.Uint32(p.Src), uint16(ports>>16)), end(binary.BigEndian.Uint32(p.Dst), uint16(ports)), kind, zone)
	}
	// Without this, one host's ping would open the way for the other's.
	if query && (l.flip[r] == 1) == (role == Member) {
		l.keys[r].lo |= kindAsker
	}
	return role
}

func (t *Table) keySix(l *Lookup, r vector.Row, src, dst *[16]byte, ports uint32, kind uint16, zone Zone) {
	key, flip := makeKey(end(uint32(t.hasher.Address(src)), uint16(ports>>16)), end(uint32(t.hasher.Address(dst)), uint16(ports)), kind|kindSix, zone)
	l.keys[r], l.flip[r] = key, flip
	copyAddress(&l.wide[r][flip&1], src)
	copyAddress(&l.wide[r][^flip&1], dst)
}

// copyAddress goes by words, since the compiler would call memmove for arrays that might overlap.
func copyAddress(to, from *[16]byte) {
	binary.NativeEndian.PutUint64(to[:], binary.NativeEndian.Uint64(from[:]))
	binary.NativeEndian.PutUint64(to[8:], binary.NativeEndian.Uint64(from[8:]))
}
