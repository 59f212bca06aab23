package conntrack

import (
	"weft/vector"
	"weft/vector/index"
)

// These are sieves, as package vector describes them. Their twins are the loops of the nodes
// that call them. Some first take neighbouring rows of IPv4 eight at a time, and then others singly.

// NoInterface equals no packet's interface.
const NoInterface = ^vector.Interface(0)

// Admission is what the flows say of each row.
type Admission struct {
	// Generation is that of the policy in force, and never 0.
	Generation uint32
	// Admitted is the interface by which each row may leave without being judged, or NoInterface.
	Admitted [vector.Size]vector.Interface
	// Outside is what is to replace each row's source, or 0.
	Outside [vector.Size]vector.Endpoint
}

// SieveAdmitted takes rows that have been through [Table.Guess] and simply carry on a flow: the
// guess is right, the flow has been admitted from their interface under the policy in force, and
// they are neither ICMP errors nor SYNs. It fills in their Admission, and their edge by protocol.
func SieveAdmitted[E ~uint16](t *Table, l *Lookup, v *vector.Vector, rows []vector.Row, a *Admission, byProto, next *[256]E) []vector.Row {
	if !vector.HaveSieves() || len(rows) == 0 {
		return rows
	}
	if t.forSieves.tick = t.tick; len(rows) >= 8 {
		if rows = l.left[:admitGroups(&t.forSieves, l, (*columns)(v), rows, a, vector.Words(byProto), vector.Words(next))]; len(rows) == 0 {
			return nil
		}
	}
	return l.left[:sieveAdmitted(&t.forSieves, l, (*columns)(v), rows, a, vector.Words(byProto), vector.Words(next))]
}

// SieveUDP does for sound UDP datagrams that have been admitted what [Table.Touch] does, unless they
// change the state of their flow or take a count past 32 bits. Their edge, from 0, becomes their [vector.Six] flag.
func SieveUDP[E ~uint16](t *Table, l *Lookup, v *vector.Vector, rows []vector.Row, a *Admission, next *[vector.Size]E) []vector.Row {
	if !vector.HaveSieves() || len(rows) == 0 {
		return rows
	}
	return l.left[:sieveUDP(t.withDeadlines(), l, (*columns)(v), rows, a, vector.Words(next))]
}

// SieveTCP does what [Table.Track] does for leading rows that it would accept, and returns the rest.
// They are admitted, bare ACKs with or without data, on an established connection that is not
// proxied, with an open window and no option but timestamps.
func (t *Table) SieveTCP(l *Lookup, v *vector.Vector, rows []vector.Row, a *Admission) []vector.Row {
	if !vector.HaveSieves() || len(rows) == 0 {
		return rows
	}
	return rows[sieveTCP(t.withDeadlines(), l, (*columns)(v), rows, a):]
}

// sieveKeys keys and hashes whole TCP and UDP packets of IPv4 without options, and starts loading their buckets.
func (t *Table) sieveKeys(l *Lookup, v *vector.Vector, rows []vector.Row, zone Zone) []vector.Row {
	if !vector.HaveSieves() || len(rows) < 8 {
		return rows
	}
	return l.left[:sieveKeys(&t.forSieves, l, (*columns)(v), rows, zone)]
}

// Assembly knows the layout only of this package's own types.
type (
	columns vector.Vector
	view    struct {
		flows   *Flow
		wide    *wide
		buckets *index.Bucket
		size    uint32 // of the index
		tick    uint32
		details *detail
		// Deadlines, by whether the flow is translated, and then by whether it is replied or doubtful.
		udp, established [2][2]uint32
		hasher           keyHasher
	}
)

// withDeadlines returns the view for sieves that refresh flows.
func (t *Table) withDeadlines() *view {
	v := &t.forSieves
	for kind := range t.Timeouts {
		timeouts := &t.Timeouts[kind]
		v.udp[kind] = [2]uint32{t.tick + timeouts[UDPUnreplied], t.tick + timeouts[UDPReplied]}
		v.established[kind] = [2]uint32{t.tick + timeouts[Established], t.tick + min(timeouts[Established], doubtfulTimeouts[kind])}
	}
	return v
}

// The constants of other packages that the assembly uses.
const (
	asmUnkeyable = vector.Six | vector.Fragment | vector.NoTransport
	asmSix       = vector.Six
	asmTCP       = vector.ProtoTCP
	asmUDP       = vector.ProtoUDP
	asmACK       = vector.ACK
	asmSYN       = vector.SYN
)
