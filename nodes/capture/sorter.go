package capture

import (
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/nodes/vlan"
	"weft/vector"
)

// sorter finds a replayed packet's interface, and says which packets may share a vector. On a wire
// no answer comes before its question has left. In a capture it can follow at once, and would
// overtake a question that takes a longer way through the graph.
type sorter struct {
	router *ip.Router
	demand *track.Demand
	takers vlan.Takers
	// What a bridge does with a frame depends on all before it, and a tag hides what sorting looks at.
	unsortable bool
}

// group is packets that may share a vector, if they follow each other.
type group uint8

const (
	alone group = iota // fragments, what may turn round in a NAT, and what a SYN proxy may answer
	ordinary
	inbound // for a NAT's address, from outside
)

func newSorter(running *control.Running) sorter {
	demand := control.Shared[track.Demand](running)
	return sorter{ip.Running(running), demand, vlan.NewTakers(iface.Running(running)), slices.ContainsFunc(iface.Running(running).All, func(l *iface.Link) bool {
		return l.Switch != 0 || l.Lower != nil && demand.Whole
	})}
}

func (s *sorter) sort(from *input) (in vector.Interface, _ group) {
	if in = from.in; in != iface.Nowhere && !s.demand.Whole && !s.unsortable {
		return in, ordinary
	}
	etherType, packet := from.next.Network()
	if in == iface.Nowhere {
		in = s.arrival(etherType, packet)
	}
	switch {
	case s.unsortable, s.demand.Proxied && isSYN(etherType, packet):
		return in, alone
	case etherType == vector.TypeIP6 && len(packet) >= vector.IP6Len && vector.WalkExtensions(packet).Flags&vector.Fragment != 0:
		return in, alone
	case etherType != vector.TypeIP4 || len(packet) < vector.IP4Len:
		return in, ordinary
	case (*vector.IP4)(packet).FragmentFlags() != 0:
		return in, alone
	case s.demand.Boundary == nil:
		return in, ordinary
	}
	switch kind := s.router.Route(s.router.VRF(in), netip.AddrFrom4(*(*vector.IP4)(packet).Dst())).Kind; {
	case kind != ip.Local && kind != ip.Claimed:
		return in, ordinary
	case *s.demand.Boundary.At(in) == track.Inside:
		return in, alone
	}
	return in, inbound
}

func isSYN(etherType uint16, packet []byte) bool {
	var proto uint8
	var at int
	switch {
	case etherType == vector.TypeIP4 && len(packet) >= vector.IP4Len:
		proto, at = (*vector.IP4)(packet).Proto(), int((*vector.IP4)(packet).HeaderLen())
	case etherType == vector.TypeIP6 && len(packet) >= vector.IP6Len:
		w := vector.WalkExtensions(packet)
		proto, at = w.Proto, int(w.L4)
	}
	return proto == vector.ProtoTCP && at+vector.TCPLen <= len(packet) && (*vector.TCP)(packet[at:]).Flags()&vector.SYN != 0
}

// arrival returns the interface that leads to a frame's sender. For a tagged frame that is a trunk with its VLAN.
func (s *sorter) arrival(etherType uint16, packet []byte) vector.Interface {
	subs, etherType, packet := s.takers.Of(etherType, packet)
	src := sender(etherType, packet)
	if len(subs) == 0 {
		return s.towards(0, src)
	}
	leads := slices.IndexFunc(subs, func(sub *iface.Link) bool { return s.towards(s.router.VRF(sub.ID), src) == sub.ID })
	return subs[max(leads, 0)].Lower.ID
}

func (s *sorter) towards(vrf vector.VRF, src netip.Addr) vector.Interface {
	if src.IsValid() {
		if hop := s.router.Route(vrf, src); hop.Kind >= ip.Attached {
			return hop.Interface
		}
	}
	return iface.Nowhere
}

// sender returns the address that an IP or ARP packet comes from.
func sender(etherType uint16, packet []byte) (addr netip.Addr) {
	var from, to int
	switch etherType {
	case vector.TypeIP4:
		from, to = 12, 16
	case vector.TypeARP:
		from, to = 14, 18
	case vector.TypeIP6:
		from, to = 8, 24
	}
	if to <= len(packet) {
		addr, _ = netip.AddrFromSlice(packet[from:to])
	}
	return addr
}
