package ip

import (
	"slices"

	"weft/dataplane"
	"weft/vector"
	"weft/vector/prefix"
)

// Finder looks up one address of each row in the row's VRF, for one worker.
type Finder struct {
	batch   prefix.Batch
	router  *Router
	version Version
	offset  int
	only    *prefix.Table // if there is one VRF
	leaks   bool          // some routes look up in another
}

// NewFinder returns a finder for sources or destinations.
func (r *Router) NewFinder(v Version, side vector.Side) *Finder {
	f := &Finder{router: r, version: v, offset: [...]int{V4: vector.IP4Dst, V6: vector.IP6Dst}[v]}
	if side == vector.Source {
		f.offset -= everything(v).Addr().BitLen() / 8
	}
	if f.leaks = slices.ContainsFunc(r.Hops, func(h Hop) bool { return h.Kind == Lookup }); len(r.settings.names) == 0 && !f.leaks {
		f.only = r.fibs[0].Tables[v]
	}
	return f
}

// Find stores the number of each row's hop, which may be [Multipath] but is no [Lookup].
func (f *Finder) Find(b *dataplane.Batch, rows []dataplane.Row, hops *[vector.Size]uint32) {
	keys := b.Memory(f.offset)
	if f.only != nil {
		f.only.Lookup(&f.batch, keys, &b.L3, rows, hops)
		return
	}
	for rest := rows; len(rest) > 0; {
		vrf, n := b.VRF[rest[0]], 1
		for n < len(rest) && b.VRF[rest[n]] == vrf {
			n++
		}
		if table := f.router.fib(vrf).Tables[f.version]; n > 2 {
			table.Lookup(&f.batch, keys, &b.L3, rest[:n], hops)
		} else {
			for _, r := range rest[:n] {
				hops[r] = table.GetBytes(keys[b.L3[r]:])
			}
		}
		rest = rest[n:]
	}
	if !f.leaks {
		return
	}
	for _, r := range rows {
		if f.router.Hops[hops[r]].Kind == Lookup {
			hops[r] = f.router.find(b.VRF[r], f.version, keys[b.L3[r]:])
		}
	}
}
