package nat

import (
	"maps"
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// The NAT's addresses are the router's own in each VRF that has an outside interface.

func (s *Settings) claim(tx *control.Tx, addr netip.Addr, count int) {
	for _, vrf := range s.outer {
		ip.Claim(tx, vrf, addr, count)
	}
}

func (s *Settings) claimAll(tx *control.Tx, count int) {
	for addr := range s.addresses {
		s.claim(tx, addr, count)
	}
	for o := range s.statics {
		if o.addr.IsValid() {
			s.claim(tx, o.addr, count)
		}
	}
}

// Settle implements [control.Settler]. It has the claims follow the outside interfaces.
func (s *Settings) Settle(tx *control.Tx) {
	vrfs := map[vector.VRF]bool{}
	for i, realm := range s.realms {
		if realm == track.Outside {
			vrfs[ip.VRFOf(tx.Config, i)] = true
		}
	}
	if len(vrfs) == 0 {
		vrfs[0] = true
	}
	if outer := slices.Sorted(maps.Keys(vrfs)); !slices.Equal(outer, s.outer) {
		s = control.Edit[*Settings](tx)
		s.claimAll(tx, -1)
		s.outer = outer
		s.claimAll(tx, 1)
	}
}

// HidesSame implements [control.Hider].
func (s *Settings) HidesSame(other control.Settings) bool {
	return slices.Equal(s.outer, other.(*Settings).outer)
}

func (s *Settings) isOuter(vrf vector.VRF) bool { return slices.Contains(s.outer, vrf) }
