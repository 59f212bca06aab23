package prefix

import (
	"net/netip"
	"slices"
)

// Compiled is sealed maps in the form that workers look up.
type Compiled[V comparable] struct {
	Source Stack[V]
	Tables [2]*Table // for IPv4, then IPv6
}

// Fixed is a range whose number no prefix can change.
type Fixed struct {
	Prefix netip.Prefix
	Number uint32
}

// Compile is [Stack.Compile] for one map, and tables that are not compact.
func (m *Map[V]) Compile(before Compiled[V], number func(V) uint32, fixed []Fixed) Compiled[V] {
	return Stack[V]{*m}.Compile(before, number, fixed, [2]bool{})
}

// Compile makes the tables, in which each value stands as its number. It repaints only what has
// changed since the maps that were compiled before.
func (s Stack[V]) Compile(before Compiled[V], number func(V) uint32, fixed []Fixed, compact [2]bool) Compiled[V] {
	changes, known := s.changesSince(before.Source)
	next := Compiled[V]{Source: s}
	for v, unspecified := range [...]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		all, old := netip.PrefixFrom(unspecified, 0), before.Tables[v]
		changed := slices.DeleteFunc(slices.Clone(changes), func(p netip.Prefix) bool { return !p.Overlaps(all) })
		var e *Editor
		switch incremental := known && old.Compact() == compact[v]; {
		case incremental && len(changed) == 0:
			next.Tables[v] = old
			continue
		case incremental && !old.Wasteful() && !slices.Contains(changed, all):
			e = old.Edit()
		case compact[v]:
			e, changed = NewCompact(), []netip.Prefix{all}
		default:
			e, changed = New(), []netip.Prefix{all}
		}
		s.repaint(e, changed, number)
		for _, f := range fixed {
			if f.Prefix.Overlaps(all) {
				e.Paint(f.Prefix, f.Number)
			}
		}
		next.Tables[v] = e.Table()
	}
	return next
}

func (s Stack[V]) repaint(e *Editor, regions []netip.Prefix, number func(V) uint32) {
	slices.SortFunc(regions, order)
	var done netip.Prefix
	for _, region := range regions {
		if done.Contains(region.Addr()) {
			continue
		}
		done = region
		// Memory that is never written is never taken, which keeps small tables small.
		if _, cover := s.Covering(region); !e.fresh || number(cover) != 0 {
			e.Paint(region, number(cover))
		}
		for p, value := range s.Subnets(region) {
			e.Paint(p, number(value))
		}
	}
}
