package kernel

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// Link is a Linux device.
type Link struct {
	Name                  string
	MAC                   vector.MAC
	MTU                   int
	Up, Carrier, Loopback bool
	// MacvlanOn is the index of the device on which it is a further MAC, if it is one.
	MacvlanOn int
}

// Address is an address of a device.
type Address struct {
	Link   int
	Prefix netip.Prefix
}

// Neighbor names an entry of the neighbour table.
type Neighbor struct {
	Link int
	Addr netip.Addr
}

// State is what Linux has. Devices are named by their indexes.
type State struct {
	Links     map[int]Link
	Addresses []Address // oldest first
	// Neighbors has only those that Linux does not keep fresh by asking.
	Neighbors map[Neighbor]vector.MAC

	routes    map[Key][]Route // the best first
	nexthops  map[uint32]nexthop
	vias      map[string]*Via
	identity  []byte
	unsettled map[uint32]bool // nexthops whose routes are yet to be found; true if they have gone

	changes Changes
	news    bool // something has changed that a build would act on
	// doubtful is set once Linux may have removed routes without a word.
	doubtful bool
}

func newState() *State {
	return &State{
		Links: map[int]Link{}, Neighbors: map[Neighbor]vector.MAC{},
		routes: map[Key][]Route{}, nexthops: map[uint32]nexthop{}, vias: map[string]*Via{},
	}
}

func (s *State) apply(m message) {
	switch n := len(m.body); {
	case (m.kind == unix.RTM_NEWROUTE || m.kind == unix.RTM_DELROUTE) && n >= unix.SizeofRtMsg:
		s.applyRoute(m)
	case (m.kind == unix.RTM_NEWNEXTHOP || m.kind == unix.RTM_DELNEXTHOP) && n >= sizeofNhmsg:
		s.applyNexthop(m)
	case (m.kind == unix.RTM_NEWLINK || m.kind == unix.RTM_DELLINK) && n >= unix.SizeofIfInfomsg && m.body[0] == unix.AF_UNSPEC:
		s.applyLink(m)
	case (m.kind == unix.RTM_NEWADDR || m.kind == unix.RTM_DELADDR) && n >= unix.SizeofIfAddrmsg:
		s.applyAddress(m)
	case (m.kind == unix.RTM_NEWNEIGH || m.kind == unix.RTM_DELNEIGH) && n >= unix.SizeofNdMsg && isIP(m.body[0]):
		s.applyNeighbor(m)
	}
}

func isIP(family uint8) bool { return family == unix.AF_INET || family == unix.AF_INET6 }

func (s *State) applyLink(m message) {
	index, flags := int(number(m.body[4:])), number(m.body[8:])
	old, link := s.Links[index], Link{}
	if m.kind == unix.RTM_DELLINK {
		delete(s.Links, index)
	} else {
		link = parseLink(flags, m.body[unix.SizeofIfInfomsg:])
		s.Links[index] = link
	}
	s.news = s.news || link != old
	// Routes go with their device, and nexthop objects even with its carrier.
	s.doubtful = s.doubtful || old.Up && !link.Up || old.Carrier && !link.Carrier && len(s.nexthops) > 0
}

func parseLink(flags uint32, data []byte) Link {
	link := Link{Up: flags&unix.IFF_UP != 0, Carrier: flags&unix.IFF_LOWER_UP != 0, Loopback: flags&unix.IFF_LOOPBACK != 0}
	parent, macvlan, elsewhere := 0, false, false
	for kind, value := range attributes(data) {
		switch kind {
		case unix.IFLA_IFNAME:
			link.Name = unix.ByteSliceToString(value)
		case unix.IFLA_ADDRESS:
			copy(link.MAC[:], value)
		case unix.IFLA_MTU:
			link.MTU = int(number(value))
		case unix.IFLA_LINK:
			parent = int(number(value))
		case unix.IFLA_LINK_NETNSID:
			elsewhere = true
		case unix.IFLA_LINKINFO:
			for kind, value := range attributes(value) {
				macvlan = macvlan || kind == unix.IFLA_INFO_KIND && unix.ByteSliceToString(value) == "macvlan"
			}
		}
	}
	if macvlan && !elsewhere {
		link.MacvlanOn = parent
	}
	return link
}

func (s *State) applyAddress(m message) {
	var local, peer netip.Addr
	bits, flags := int(m.body[1]), uint32(m.body[2])
	for kind, value := range attributes(m.body[unix.SizeofIfAddrmsg:]) {
		switch kind {
		case unix.IFA_LOCAL:
			local = address(value)
		case unix.IFA_ADDRESS:
			peer = address(value)
		case unix.IFA_FLAGS:
			flags = number(value)
		}
	}
	if !local.IsValid() {
		local = peer
	} else if peer.IsValid() && local != peer { // the length is the peer's, which has a route of its own
		bits = local.BitLen()
	}
	if !isIP(m.body[0]) || !local.IsValid() {
		return
	}
	a := Address{int(number(m.body[4:])), netip.PrefixFrom(local, bits)}
	switch at, has := slices.Index(s.Addresses, a), m.kind == unix.RTM_NEWADDR && flags&unix.IFA_F_DADFAILED == 0; {
	case has && at < 0:
		s.Addresses, s.news = append(s.Addresses, a), true
	case !has && at >= 0:
		s.Addresses, s.news = slices.Delete(s.Addresses, at, at+1), true
		s.doubtful = s.doubtful || local.Is4() // with it go the routes that had it as their source
	}
}

func (s *State) applyNeighbor(m message) {
	n, mac := Neighbor{Link: int(number(m.body[4:]))}, vector.MAC{}
	for kind, value := range attributes(m.body[unix.SizeofNdMsg:]) {
		if kind == unix.NDA_DST {
			n.Addr = address(value)
		} else if kind == unix.NDA_LLADDR && len(value) == len(mac) {
			mac = vector.MAC(value)
		}
	}
	fixed := native.Uint16(m.body[8:])&(unix.NUD_PERMANENT|unix.NUD_NOARP) != 0 || m.body[10]&unix.NTF_EXT_LEARNED != 0
	// On a device that asks for no MACs, Linux lists every destination under the device's own.
	if m.kind == unix.RTM_DELNEIGH || !fixed || mac.Group() || mac == s.Links[n.Link].MAC {
		mac = vector.MAC{}
	}
	if s.Neighbors[n] == mac {
		return
	}
	if s.Neighbors[n], s.news = mac, true; mac == (vector.MAC{}) {
		delete(s.Neighbors, n)
	}
}
