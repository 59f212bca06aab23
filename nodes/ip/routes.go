package ip

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/vector"
	"weft/vector/prefix"
)

// Route is a prefix of a VRF with its paths, which must not be changed.
type Route struct {
	VRF    vector.VRF
	Prefix netip.Prefix
	Paths  []Path
}

// routes is those of one origin, in all VRFs. A clone is edited, and once sealed never changes.
type routes struct {
	vias   vias
	tables map[vector.VRF]*prefix.Map[uint32] // to numbers of vias
}

func newRoutes(s series) routes {
	return routes{vias{series: s, indexes: map[string]uint32{}}, map[vector.VRF]*prefix.Map[uint32]{}}
}

func (r *routes) clone() routes { return routes{r.vias.clone(), maps.Clone(r.tables)} }

func (r *routes) seal() {
	for _, table := range r.tables {
		if !table.Sealed() {
			table.Seal()
		}
	}
}

// draft returns a VRF's prefixes, to be changed.
func (r *routes) draft(vrf vector.VRF) *prefix.Map[uint32] {
	table := r.tables[vrf]
	if table == nil {
		table = new(prefix.NewMap[uint32]())
	}
	if table.Sealed() {
		table = new(table.Edit())
		r.tables[vrf] = table
	}
	return table
}

// get returns the paths of a prefix, during an edit or after it.
func (r *routes) get(vrf vector.VRF, p netip.Prefix) []Path {
	var n uint32
	if table := r.tables[vrf]; table != nil && table.Sealed() {
		n, _ = table.Get(p)
	} else if table != nil {
		n = table.Draft(p)
	}
	return r.vias.of(n)
}

// update replaces the paths of a prefix with sorted ones, or none. It reports whether no other route had those.
func (r *routes) update(vrf vector.VRF, p netip.Prefix, change func([]Path) []Path) (fresh bool) {
	r.draft(vrf).Update(p, func(n *uint32) {
		old := *n
		*n, fresh = r.vias.acquire(change(r.vias.of(old)))
		r.vias.release(old)
	})
	return fresh
}

// deletePaths takes the paths that meet a condition from all routes.
func (r *routes) deletePaths(unwanted func(Path) bool) {
	if _, found := r.vias.find(unwanted); !found {
		return
	}
	for vrf := range r.tables {
		for p, n := range r.draft(vrf).Snapshot().All() {
			if slices.ContainsFunc(r.vias.of(n), unwanted) {
				r.update(vrf, p, func(paths []Path) []Path { return slices.DeleteFunc(slices.Clone(paths), unwanted) })
			}
		}
	}
}

// all yields sealed routes in order.
func (r *routes) all() iter.Seq[Route] {
	return func(yield func(Route) bool) {
		for _, vrf := range slices.Sorted(maps.Keys(r.tables)) {
			for p, n := range r.tables[vrf].AllSorted() {
				if !yield(Route{vrf, p, r.vias.of(n)}) {
					return
				}
			}
		}
	}
}

// writeRoutes prints the commands that add routes, which come in order of their VRFs.
func writeRoutes(c *control.Config, w io.Writer, all iter.Seq[Route]) {
	var line []byte
	var vrf vector.VRF
	endings := map[*Path]string{}
	for route := range all {
		if route.VRF != vrf {
			vrf, endings = route.VRF, map[*Path]string{}
		}
		for i := range route.Paths {
			path := &route.Paths[i]
			ending, known := endings[path]
			if !known {
				if ending = " via " + path.Describe(c, vrf) + "\n"; vrf != 0 {
					ending = fmt.Sprint(" table ", vrf, ending)
				}
				endings[path] = ending
			}
			line = append(route.Prefix.AppendTo(append(line[:0], "ip route add "...)), ending...)
			if _, err := w.Write(line); err != nil {
				return
			}
		}
	}
}
