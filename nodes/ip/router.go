package ip

import (
	"net/netip"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Router is the addresses and routes of a running configuration. It never changes.
type Router struct {
	Links *iface.Links
	// Hops is indexed by a packet's Hop column.
	Hops []Hop
	// Flows hashes packets for the choice among paths.
	Flows FlowHasher
	// Watches is the gateways of routes that have several.
	Watches []*Watch

	settings  *Settings
	learned   *Learned
	fibs      []*fib // by VRF
	vrfs      vector.PerInterface[vector.VRF]
	addresses vector.PerInterface[[]netip.Prefix]
	outs      []vector.Interface // by hop: Local, a usable interface, or Nowhere
	choices   []choices          // by hop
	resolved  []*resolution      // by hop, for those of routes
	draws     map[string]*buckets
}

// Running returns the router that a build has made.
func Running(r *control.Running) *Router { return control.Shared[Router](r) }

func newRouter(b *control.Build) *Router {
	r := &Router{
		Links: iface.Running(b.Running), Flows: NewFlowHasher(b.PathSeed, "paths"),
		settings: control.Read[*Settings](b.Config), learned: control.Shared[Learned](b.Running).orEmpty(),
	}
	previous := Running(b.Previous)
	for i, vrf := range r.settings.bound {
		*r.vrfs.At(i) = vrf
	}
	var all []Address
	add := func(i vector.Interface, p netip.Prefix) {
		if !r.Owns(i, p.Addr()) {
			all, *r.addresses.At(i) = append(all, Address{i, p}), append(*r.addresses.At(i), p)
		}
	}
	for _, a := range r.settings.addresses {
		add(a.Interface, a.Prefix)
	}
	for _, link := range r.Links.All {
		automatic := netip.PrefixFrom(linkLocalOf(link.MAC), 64)
		for _, p := range r.learned.addresses[link.ID] {
			if p.Addr() != automatic.Addr() {
				add(link.ID, p)
			}
		}
		*r.addresses.At(link.ID) = append(*r.addresses.At(link.ID), automatic)
	}
	if rehearsal := control.Shared[control.Rehearsal](b.Running); rehearsal == nil {
		r.compileTables(previous, all)
	} else if live := Running(rehearsal.Live); rehearsal.Live.Config == b.Config && !b.Closing {
		previous, r.fibs = live.copyHealth(), live.fibs
	} else { // from nothing, since an edit writes into its predecessor's spare room
		previous = live.copyHealth()
		r.compileTables(nil, all)
	}
	makeHops := func() { r.makeHops(previous, vector.NewHasher(b.PathSeed, "buckets")) }
	makeHops()
	control.Share(b, r) // now, since tunnels follow its routes
	iface.Settle(b, makeHops)
	return r
}

// VRF returns the VRF of an interface.
func (r *Router) VRF(i vector.Interface) vector.VRF { return *r.vrfs.At(i) }

// Origin returns the VRF in which the sender of a row is to be answered.
func (r *Router) Origin(b *dataplane.Batch, row dataplane.Row) vector.VRF {
	if b.In[row] == vector.Local {
		return b.VRF[row]
	}
	return r.VRF(b.In[row])
}

// Route returns the hop towards an address, or the first of several.
func (r *Router) Route(vrf vector.VRF, dst netip.Addr) Hop { return r.Choices(r.findAddr(vrf, dst))[0] }

// HopOf returns the hop of a row that has waited in a queue, or nil if it can no longer leave by its
// interface. The row's Hop column is only a hint: a change of routes gives its number to another hop.
func (r *Router) HopOf(b *dataplane.Batch, row dataplane.Row) *Hop {
	_, dst := b.Addresses(row)
	n, out := r.findAddr(b.VRF[row], dst), b.Out[row]
	if !r.Usable(out) {
		return nil
	} else if n == uint32(LinkLocal) || b.In[row] == vector.Local && b.Hop[row] == OnLink(out) {
		n = OnLink(out)
	}
	var found *Hop
	hops := r.Choices(n)
	for i := range hops {
		hinted := int(b.Hop[row]) < len(r.Hops) && r.Hops[b.Hop[row]] == hops[i]
		if hops[i].Kind >= Attached && hops[i].Interface == out && (found == nil || hinted) {
			found = &hops[i]
		}
	}
	return found
}

// Usable reports whether packets can be routed out of an interface.
func (r *Router) Usable(i vector.Interface) bool {
	link := *r.Links.ByID.At(i)
	return link != nil && link.ID == i && link.Usable()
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

// Source returns the address to use towards a peer beyond an interface: one on the peer's network, or
// else on that interface, or else anywhere in its VRF. It is invalid if there is none of that version.
func (r *Router) Source(i vector.Interface, peer netip.Addr) netip.Addr {
	return r.SourceIn(r.VRF(i), i, peer)
}

// SourceIn is like [Router.Source], but takes no address from outside a VRF.
func (r *Router) SourceIn(vrf vector.VRF, i vector.Interface, peer netip.Addr) netip.Addr {
	best := r.fib(vrf).fallback[VersionOf(peer)]
	if r.VRF(i) != vrf {
		return best
	}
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
