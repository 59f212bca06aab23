package ip

import (
	"weft/vector"
	"weft/vector/prefix"
)

// Region is the IPv4 addresses that lie on or beyond some interfaces, the router's own among them.
type Region struct {
	table *prefix.Table
	hops  []bool
}

// Beyond returns the region of the interfaces that meet a condition.
func (r *Router) Beyond(wanted func(vector.Interface) bool) Region {
	g := Region{r.fib.Tables[V4], make([]bool, len(r.Hops))}
	for n, hop := range r.Hops {
		g.hops[n] = hop.Interface != vector.Local && wanted(hop.Interface)
	}
	return g
}

// Has reports whether the route to an address leads into the region.
func (g *Region) Has(address uint32) bool { return g.hops[g.table.Get4(address)] }
