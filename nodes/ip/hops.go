package ip

import (
	"maps"
	"net/netip"
	"slices"

	"weft/vector"
)

// HopKind says what becomes of the packets of a route.
type HopKind uint8

// The kinds up to LinkLocal need no more said, and are also the numbers of their hops.
const (
	Unreachable HopKind = iota
	Local
	Blackhole
	Martian
	Broadcast
	Claimed // the router's own, on no interface; see [Claim]
	LinkLocal
	Attached // the destination is a neighbour
	Gateway
)

func (k HopKind) String() string {
	return [...]string{"unreachable", "local", "drop", "martian", "broadcast", "claimed", "link-local", "attached", "via"}[k]
}

// Hop is a next hop. Routes share hops, and name them by number.
type Hop struct {
	Kind      HopKind
	Interface vector.Interface
	Gateway   netip.Addr
}

// hopTable numbers the hops in use.
type hopTable struct {
	hops    []Hop
	users   []int
	numbers map[Hop]uint32
	spare   []uint32
	latest  uint32 // to be acquired; most routes are like the one before
}

func newHopTable() hopTable {
	t := hopTable{numbers: map[Hop]uint32{}}
	for kind := range LinkLocal + 1 {
		t.acquire(Hop{Kind: kind})
	}
	return t
}

func (t *hopTable) clone() hopTable {
	return hopTable{slices.Clone(t.hops), slices.Clone(t.users), maps.Clone(t.numbers), slices.Clone(t.spare), 0}
}

func (t *hopTable) acquire(hop Hop) uint32 {
	n, known := t.latest, t.latest != 0 && t.users[t.latest] > 0 && t.hops[t.latest] == hop
	if !known {
		n, known = t.numbers[hop]
	}
	if !known {
		if len(t.spare) > 0 {
			n, t.spare = t.spare[0], t.spare[1:]
		} else {
			n, t.hops, t.users = uint32(len(t.hops)), append(t.hops, Hop{}), append(t.users, 0)
		}
		t.hops[n], t.numbers[hop] = hop, n
	}
	t.users[n]++
	t.latest = n
	return n
}

func (t *hopTable) release(n uint32) {
	if t.users[n]--; t.users[n] == 0 {
		delete(t.numbers, t.hops[n])
		t.hops[n], t.spare = Hop{}, append(t.spare, n)
	}
}
