package ip

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/prefix"
)

// Address is an address of the router, with the length of its network.
type Address struct {
	Interface vector.Interface
	Prefix    netip.Prefix
}

// route holds the numbers of a prefix's hops, or 0. One that follows from an address wins.
type route struct{ static, derived uint32 }

func (r route) hop() uint32 { return cmp.Or(r.derived, r.static) }

// Settings is addresses and routes.
type Settings struct {
	addresses []Address
	derived   map[netip.Prefix]uint32 // never changed in place
	hops      hopTable
	routes    prefix.Map[route]
	claimed   map[netip.Addr]int // the number of claims to each

	readdressed bool // during a transaction
}

func newSettings() *Settings {
	return &Settings{hops: newHopTable(), routes: prefix.NewMap[route](), claimed: map[netip.Addr]int{}}
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{
		addresses: slices.Clone(s.addresses), derived: s.derived, hops: s.hops.clone(),
		routes: s.routes.Edit(), claimed: maps.Clone(s.claimed),
	}
}

// HidesSame implements [control.Hider].
func (s *Settings) HidesSame(other control.Settings) bool {
	return maps.Equal(s.claimed, other.(*Settings).claimed)
}

// Seal implements [control.Sealer].
func (s *Settings) Seal() error {
	if s.readdressed {
		s.deriveRoutes()
	}
	s.routes.Seal()
	return nil
}

// Claim makes an address that no interface has one of the router's own, for a feature that takes
// its packets. A negative count gives claims up.
func Claim(tx *control.Tx, addr netip.Addr, count int) {
	s := control.Edit[*Settings](tx)
	if s.claimed[addr] += count; s.claimed[addr] == 0 {
		delete(s.claimed, addr)
	}
	s.readdressed = true
}

// deriveRoutes replaces the routes that follow from addresses.
func (s *Settings) deriveRoutes() {
	wanted := map[netip.Prefix]Hop{}
	for addr := range s.claimed {
		wanted[host(addr)] = Hop{Kind: Claimed}
	}
	for _, a := range s.addresses {
		if linkLocal(a.Prefix.Addr()) {
			continue
		}
		wanted[a.Prefix.Masked()] = Hop{Kind: Attached, Interface: a.Interface}
		if broadcast, ok := broadcastOf(a.Prefix); ok {
			wanted[host(broadcast)] = Hop{Kind: Broadcast}
		}
	}
	for _, a := range s.addresses {
		if !linkLocal(a.Prefix.Addr()) {
			wanted[host(a.Prefix.Addr())] = Hop{Kind: Local, Interface: a.Interface}
		}
	}
	old := s.derived
	s.derived = map[netip.Prefix]uint32{}
	for p, hop := range wanted {
		n := s.hops.acquire(hop)
		if s.derived[p] = n; old[p] != n {
			s.routes.Update(p, func(r *route) { r.derived = n })
		}
	}
	for p, n := range old {
		if s.hops.release(n); s.derived[p] == 0 {
			s.routes.Update(p, func(r *route) { r.derived = 0 })
		}
	}
}

func host(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

func linkLocal(addr netip.Addr) bool { return addr.Is6() && addr.IsLinkLocalUnicast() }

// broadcastOf returns the broadcast address of an IPv4 network that has one (RFC 3021).
func broadcastOf(p netip.Prefix) (netip.Addr, bool) {
	if !p.Addr().Is4() || p.Bits() > 30 {
		return netip.Addr{}, false
	}
	bytes := p.Addr().As4()
	for bit := p.Bits(); bit < 32; bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(bytes), true
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, a := range s.addresses {
		fmt.Fprintln(w, "set interface ip address", iface.Name(c, a.Interface), a.Prefix)
	}
	vias := make([]string, len(s.hops.hops))
	for n, hop := range s.hops.hops {
		vias[n] = " via " + hop.describe(c) + "\n"
	}
	var line []byte
	for p, r := range s.routes.AllSorted() {
		if r.static != 0 {
			line = append(p.AppendTo(append(line[:0], "ip route add "...)), vias[r.static]...)
			if _, err := w.Write(line); err != nil {
				return
			}
		}
	}
}

// describe returns a hop as a route command names it.
func (h Hop) describe(c *control.Config) string {
	switch h.Kind {
	case Gateway:
		return h.Gateway.String() + " " + iface.Name(c, h.Interface)
	case Attached:
		return iface.Name(c, h.Interface)
	default:
		return h.Kind.String()
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	s := control.Edit[*Settings](tx)
	s.addresses = slices.DeleteFunc(s.addresses, func(a Address) bool { return a.Interface == i.ID })
	s.readdressed = true
	if !slices.ContainsFunc(s.hops.hops, func(h Hop) bool { return h.Interface == i.ID }) {
		return nil
	}
	for p, r := range s.routes.Snapshot().All() {
		if s.hops.hops[r.static].Interface == i.ID {
			s.hops.release(r.static)
			s.routes.Update(p, func(r *route) { r.static = 0 })
		}
	}
	return nil
}
