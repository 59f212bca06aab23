package prefix

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"
)

// maxChanged is the number of changes from which tables are made anew.
const maxChanged = 50000

// Map holds prefixes of both IP versions, and what each has other than the zero V. It is what
// tables are made from. Once sealed it never changes.
type Map[V comparable] struct {
	*bart.Table[V] // as last sealed

	// What an edit has done, which lets [Map.Compile] touch only that.
	draft   *bart.Txn[V]
	base    *bart.Table[V]
	changed []netip.Prefix // given up past maxChanged
}

// NewMap returns an empty, sealed map.
func NewMap[V comparable]() Map[V] { return Map[V]{Table: new(bart.Table[V])} }

// Edit returns a copy to change, in constant time.
func (m *Map[V]) Edit() Map[V] { return Map[V]{Table: m.Table, draft: m.Txn(), base: m.Table} }

// Draft returns the value of a prefix during an edit.
func (m *Map[V]) Draft(p netip.Prefix) V {
	value, _ := m.draft.Get(p)
	return value
}

// Update changes the value of one prefix during an edit.
func (m *Map[V]) Update(p netip.Prefix, change func(*V)) {
	m.draft.Modify(p, func(value V, _ bool) (V, bart.Op) {
		var none V
		if change(&value); value == none {
			return value, bart.OpDelete
		}
		return value, bart.OpStore
	})
	if len(m.changed) < maxChanged {
		m.changed = append(m.changed, p)
	}
}

// Snapshot returns the prefixes as they are in the middle of an edit.
func (m *Map[V]) Snapshot() *bart.Table[V] {
	table := m.draft.Commit()
	m.draft = table.Txn()
	return table
}

// Seal ends an edit.
func (m *Map[V]) Seal() { m.Table, m.draft = m.draft.Commit(), nil }

// Compiled is a sealed map in the form that workers look up.
type Compiled[V comparable] struct {
	Source *bart.Table[V]
	Tables [2]*Table // for IPv4, then IPv6
}

// Fixed is a range whose number no prefix can change.
type Fixed struct {
	Prefix netip.Prefix
	Number uint32
}

// Compile makes the tables, in which each value stands as its number. It repaints only what has
// changed, if the map was edited from the one that was compiled before.
func (m *Map[V]) Compile(before Compiled[V], number func(V) uint32, fixed []Fixed) Compiled[V] {
	if m.Table == before.Source {
		return before
	}
	incremental := before.Source != nil && m.base == before.Source && len(m.changed) < maxChanged
	next := Compiled[V]{Source: m.Table}
	for v, unspecified := range [...]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		all, old := netip.PrefixFrom(unspecified, 0), before.Tables[v]
		changed := slices.DeleteFunc(slices.Clone(m.changed), func(p netip.Prefix) bool { return !p.Overlaps(all) })
		var e *Editor
		switch {
		case incremental && len(changed) == 0:
			next.Tables[v] = old
			continue
		case incremental && !old.Wasteful():
			e = old.Edit()
		default:
			e, changed = New(), []netip.Prefix{all}
		}
		m.repaint(e, changed, number)
		for _, f := range fixed {
			if f.Prefix.Overlaps(all) {
				e.Paint(f.Prefix, f.Number)
			}
		}
		next.Tables[v] = e.Table()
	}
	return next
}

func (m *Map[V]) repaint(e *Editor, regions []netip.Prefix, number func(V) uint32) {
	slices.SortFunc(regions, netip.Prefix.Compare)
	var done netip.Prefix
	for _, region := range regions {
		if done.Contains(region.Addr()) {
			continue
		}
		done = region
		// Memory that is never written is never taken, which keeps small tables small.
		if cover, _ := m.LookupPrefix(region); !e.fresh || number(cover) != 0 {
			e.Paint(region, number(cover))
		}
		for p, value := range m.Subnets(region) {
			e.Paint(p, number(value))
		}
	}
}
