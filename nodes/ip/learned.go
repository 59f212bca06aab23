package ip

import (
	"cmp"
	"io"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Learned is addresses and routes that come from outside the configuration. It never changes, and
// nil is an empty one. A feature that is listed before this one passes it to [control.Share] in
// every build. Whatever names an interface or a VRF that the configuration lacks has no effect.
type Learned struct {
	addresses map[vector.Interface][]netip.Prefix
	routes    routes
}

// Learning is a [Learned] that is being edited, by one goroutine at a time.
type Learning struct{ next Learned }

func (l *Learned) orEmpty() *Learned {
	if l == nil {
		return &Learned{map[vector.Interface][]netip.Prefix{}, newRoutes(learned)}
	}
	return l
}

// Edit returns a copy to change, in a time that does not depend on the number of routes. A build
// repaints only what has changed, even if it has missed some hundreds of edits.
func (l *Learned) Edit() *Learning {
	l = l.orEmpty()
	return &Learning{Learned{maps.Clone(l.addresses), l.routes.clone()}}
}

// Seal ends the edit.
func (e *Learning) Seal() *Learned {
	sealed := e.next
	sealed.routes.seal()
	e.next = Learned{}
	return &sealed
}

// Addresses returns those of an interface, which must not be changed.
func (e *Learning) Addresses(i vector.Interface) []netip.Prefix { return e.next.addresses[i] }

// SetAddresses replaces those of an interface. It leaves out any that an interface cannot have.
func (e *Learning) SetAddresses(i vector.Interface, addresses []netip.Prefix) {
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(p netip.Prefix) bool { return !assignable(p) })
	if e.next.addresses[i] = addresses; len(addresses) == 0 {
		delete(e.next.addresses, i)
	}
}

// Paths returns those of a prefix, which must not be changed.
func (e *Learning) Paths(vrf vector.VRF, p netip.Prefix) []Path { return e.next.routes.get(vrf, p) }

// SetRoute replaces the paths of a prefix with the first [MaxPaths] of these. With none it deletes the route.
func (e *Learning) SetRoute(vrf vector.VRF, p netip.Prefix, paths ...Path) {
	paths = append(make([]Path, 0, 4), paths[:min(len(paths), MaxPaths)]...)
	for i := range paths {
		paths[i].Weight = min(cmp.Or(paths[i].Weight, 1), MaxWeight)
	}
	if len(paths) > 1 {
		if alone := slices.IndexFunc(paths, func(p Path) bool { return !p.shares() }); alone >= 0 {
			paths = paths[alone : alone+1]
		}
		slices.SortFunc(paths, func(a, b Path) int { return a.compare(b.Hop) })
		paths = slices.CompactFunc(paths, func(a, b Path) bool { return a.Hop == b.Hop })
	}
	e.next.routes.update(vrf, p.Masked(), func([]Path) []Path { return paths })
}

// DeletePaths takes the paths that meet a condition from all routes, and deletes those left with none.
func (e *Learning) DeletePaths(unwanted func(Path) bool) { e.next.routes.deletePaths(unwanted) }

// Addresses returns those of an interface, which must not be changed.
func (l *Learned) Addresses(i vector.Interface) []netip.Prefix { return l.orEmpty().addresses[i] }

// Paths returns those of a prefix, which must not be changed.
func (l *Learned) Paths(vrf vector.VRF, p netip.Prefix) []Path { return l.orEmpty().routes.get(vrf, p) }

// Routes yields the routes by VRF and prefix.
func (l *Learned) Routes() iter.Seq[Route] { return l.orEmpty().routes.all() }

// Size returns the number of routes.
func (l *Learned) Size() (n int) {
	for _, table := range l.orEmpty().routes.tables {
		n += table.Size()
	}
	return n
}

// Write prints the commands that, after those of a configuration, have the same effect.
func (l *Learned) Write(c *control.Config, w io.Writer) {
	s := control.Read[*Settings](c)
	var exists vector.PerInterface[bool]
	for _, i := range iface.All(c) {
		*exists.At(i.ID) = true
		for _, p := range l.Addresses(i.ID) {
			if a := (Address{i.ID, p}); !slices.Contains(s.addresses, a) {
				a.write(c, w)
			}
		}
	}
	gone := func(p Path) bool { return p.Kind >= Attached && !*exists.At(p.Interface) }
	writeRoutes(c, w, func(yield func(Route) bool) {
		for route := range l.Routes() {
			if slices.ContainsFunc(route.Paths, gone) {
				route.Paths = slices.DeleteFunc(slices.Clone(route.Paths), gone)
			}
			if s.has(route.VRF) && s.routes.get(route.VRF, route.Prefix) == nil && !yield(route) {
				return
			}
		}
	})
}
