package nat

import (
	"fmt"
	"maps"
	"slices"

	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// checkNeighbors refuses an outside address that would take the packets of a gateway, of an inside host
// or of another uplink. What is learned from the kernel is not ours to refuse.
func (p *pool) checkNeighbors(router *ip.Router, host *Host) error {
	concerned := func(i vector.Interface) bool { return !host.Paired[i] && p.settings.isOuter(router.VRF(i)) }
	for _, hop := range router.Hops {
		if hop.Gateway.Is4() && p.find(vector.Number4(hop.Gateway)) != nil && concerned(hop.Interface) && !p.paired[hop.Gateway] {
			return fmt.Errorf("%v is a route's gateway, and cannot be an outside address of the NAT", hop.Gateway)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(p.settings.realms)) {
		if !concerned(i) {
			continue
		}
		for _, network := range router.Addresses(i) {
			for at := range p.list {
				switch e, addr := &p.list[at], vector.Addr4(p.list[at].number); {
				case p.paired[addr]:
				case p.settings.realms[i] == track.Inside && network.Contains(addr):
					return fmt.Errorf("%v is in the inside network %v, and cannot be an outside address of the NAT", addr, network.Masked())
				case addr == p.addressOf[i] && e.uplink != i:
					return fmt.Errorf("two outside interfaces have %v; the NAT needs an address for each", addr)
				}
			}
		}
	}
	return nil
}
