package ip

import (
	"net/netip"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/prefix"
)

// Router is the addresses and routes of a running configuration. It never changes.
type Router struct {
	Links *iface.Links
	// Hops is indexed by a packet's Hop column.
	Hops []Hop

	fib       prefix.Compiled[route]
	addresses vector.PerInterface[[]netip.Prefix]
	attached  vector.PerInterface[uint32] // the hop to each interface's own link
	fallback  [2]netip.Addr               // a source for interfaces that have no address
}

// Running returns the router that a build has made.
func Running(r *control.Running) *Router { return control.Shared[Router](r) }

func newRouter(b *control.Build) *Router {
	s := control.Read[*Settings](b.Config)
	r := &Router{Links: iface.Running(b.Running), Hops: slices.Clone(s.hops.hops)}
	if previous := Running(b.Previous); previous != nil {
		r.fib = previous.fib
	}
	r.fib = s.routes.Compile(r.fib, route.hop, fixedRoutes())
	for _, a := range slices.Backward(s.addresses) {
		*r.addresses.At(a.Interface) = slices.Insert(*r.addresses.At(a.Interface), 0, a.Prefix)
		if addr := a.Prefix.Addr(); !linkLocal(addr) {
			r.fallback[VersionOf(addr)] = addr
		}
	}
	for _, link := range r.Links.All {
		*r.addresses.At(link.ID) = append(*r.addresses.At(link.ID), netip.PrefixFrom(linkLocalOf(link.MAC), 64))
		*r.attached.At(link.ID) = uint32(len(r.Hops))
		r.Hops = append(r.Hops, Hop{Kind: Attached, Interface: link.ID})
	}
	return r
}

// linkLocalOf forms an address by modified EUI-64 (RFC 4291, appendix A).
func linkLocalOf(m vector.MAC) netip.Addr {
	return netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
}

// Route returns the hop towards an address.
func (r *Router) Route(dst netip.Addr) Hop { return r.Hops[r.fib.Tables[VersionOf(dst)].Get(dst)] }

// HopOf returns the hop of a row that has waited in a queue, or nil if it can no longer leave by its
// interface. The row's Hop column is of no use: a change of routes gives its number to another hop.
func (r *Router) HopOf(b *dataplane.Batch, row dataplane.Row) *Hop {
	_, dst := b.Addresses(row)
	n, out := r.fib.Tables[Side(b, row)].Get(dst), b.Out[row]
	if n == uint32(LinkLocal) {
		n = *r.attached.At(out)
	}
	if link := *r.Links.ByID.At(out); link != nil && link.Usable() && r.Hops[n].Interface == out {
		return &r.Hops[n]
	}
	return nil
}

// Addresses returns the addresses of an interface, the link-local one that it always has last.
func (r *Router) Addresses(i vector.Interface) []netip.Prefix { return *r.addresses.At(i) }

// Owns reports whether the address is one of the interface's.
func (r *Router) Owns(i vector.Interface, addr netip.Addr) bool {
	for _, p := range r.Addresses(i) {
		if p.Addr() == addr {
			return true
		}
	}
	return false
}

// Source returns the address to use towards a peer beyond an interface: one on the peer's network,
// or else on that interface, or else anywhere. It is invalid if the router has none of that version.
func (r *Router) Source(i vector.Interface, peer netip.Addr) netip.Addr {
	best := r.fallback[VersionOf(peer)]
	for _, p := range slices.Backward(r.Addresses(i)) {
		if addr := p.Addr(); addr.Is4() == peer.Is4() && linkLocal(addr) == linkLocal(peer) {
			best = addr
		}
	}
	for _, p := range r.Addresses(i) {
		if p.Contains(peer) {
			return p.Addr()
		}
	}
	return best
}
