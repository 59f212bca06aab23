package ip

import (
	"net/netip"

	"weft/vector"
)

// Pin is like [Router.Way], but gives an address on an attached network a hop of its own, whose MAC
// need not be looked up for each packet. It is for use during the build that made the router.
func (r *Router) Pin(vrf vector.VRF, dst netip.Addr) Way {
	way := r.Way(vrf, dst)
	hop := r.Hops[way.hop]
	if hop.Kind != Attached {
		return way
	}
	hop.Kind, hop.Gateway = Gateway, dst
	r.Hops, r.outs, r.choices = append(r.Hops, hop), append(r.outs, r.outs[way.hop]), append(r.choices, choices{})
	return Way{r, uint32(len(r.Hops) - 1)}
}
