package ip

import (
	"net/netip"
	"slices"
)

// Vital is the addresses that the router cannot do without, in any VRF: its own, those that features
// claim, and the gateways of its routes, whether configured or learned. It never changes.
type Vital struct {
	settings       *Settings
	claimed, other []netip.Addr // in order
}

// Vital returns the previous ones, which may be nil, if they are still right.
func (r *Router) Vital(previous *Vital) *Vital {
	v := &Vital{settings: r.settings}
	if previous != nil && previous.settings == r.settings {
		v.claimed = previous.claimed // a NAT may have many
	} else {
		for c := range r.settings.claimed {
			v.claimed = append(v.claimed, c.addr)
		}
		slices.SortFunc(v.claimed, netip.Addr.Compare)
	}
	for _, link := range r.Links.All {
		for _, p := range r.Addresses(link.ID) {
			v.other = append(v.other, p.Addr())
		}
	}
	for _, paths := range slices.Concat(r.settings.routes.vias.paths, r.learned.routes.vias.paths) {
		for _, path := range paths {
			if path.Gateway.IsValid() {
				v.other = append(v.other, path.Gateway)
			}
		}
	}
	slices.SortFunc(v.other, netip.Addr.Compare)
	if v.other = slices.Compact(v.other); previous != nil && previous.settings == r.settings && slices.Equal(v.other, previous.other) {
		return previous
	}
	return v
}

// Has reports whether an address is one of them.
func (v *Vital) Has(addr netip.Addr) bool {
	_, claimed := slices.BinarySearchFunc(v.claimed, addr, netip.Addr.Compare)
	_, other := slices.BinarySearchFunc(v.other, addr, netip.Addr.Compare)
	return claimed || other
}
