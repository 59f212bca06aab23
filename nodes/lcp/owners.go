package lcp

import (
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// owners is Linux's addresses, sorted for workers to search.
type owners struct {
	vrfs vector.PerInterface[vector.VRF]
	// taken is those that packets go to Linux for. Those of its loopback are on [vector.Local].
	taken []address
	// sources is those of all its devices.
	sources []netip.Addr
}

func compareAddress(a address, addr netip.Addr) int { return a.prefix.Addr().Compare(addr) }

func (o *owners) index(c *control.Config, p *picture) {
	for _, i := range iface.All(c) {
		*o.vrfs.At(i.ID) = ip.VRFOf(c, i.ID)
	}
	o.taken = slices.Clone(p.addresses)
	for _, addr := range p.locals {
		o.taken = append(o.taken, address{prefix: single(addr)})
	}
	slices.SortStableFunc(o.taken, func(a, b address) int { return compareAddress(a, b.prefix.Addr()) })
	slices.SortFunc(o.sources, netip.Addr.Compare)
}

// find returns what an address is to a packet that came in by an interface, or nil if it is not Linux's.
func (o *owners) find(in vector.Interface, addr netip.Addr) (found *address) {
	at, _ := slices.BinarySearchFunc(o.taken, addr, compareAddress)
	for ; at < len(o.taken) && o.taken[at].prefix.Addr() == addr; at++ {
		if a := &o.taken[at]; a.on == in {
			return a
		} else if *o.vrfs.At(a.on) == *o.vrfs.At(in) && (addr.Is4() || !addr.IsLinkLocalUnicast()) {
			found = a
		}
	}
	return found
}

func (o *owners) isSource(addr netip.Addr) bool {
	_, found := slices.BinarySearchFunc(o.sources, addr, netip.Addr.Compare)
	return found
}
