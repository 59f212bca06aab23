package ip

import (
	"slices"

	"weft/vector"
)

// Region is the IPv4 addresses that lie on or beyond some interfaces, the router's own among them.
type Region struct {
	router *Router
	hops   []bool
}

// Beyond returns the region of the interfaces that meet a condition.
func (r *Router) Beyond(wanted func(vector.Interface) bool) Region {
	g := Region{r, make([]bool, len(r.Hops))}
	for n := range r.Hops {
		g.hops[n] = slices.ContainsFunc(r.Choices(uint32(n)), func(hop Hop) bool {
			return hop.Interface != vector.Local && wanted(hop.Interface)
		})
	}
	return g
}

// Has reports whether the route to an address in a VRF leads into the region, by any of its paths.
func (g *Region) Has(vrf vector.VRF, address uint32) bool {
	return g.hops[g.router.find(vrf, V4, []byte{byte(address >> 24), byte(address >> 16), byte(address >> 8), byte(address)})]
}
