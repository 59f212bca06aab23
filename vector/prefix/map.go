package prefix

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"
)

// A map remembers fewer than maxChanged changes, of at most maxEdits edits. Tables that are further
// behind are made anew.
const maxChanged, maxEdits = 50000, 512

// Map holds prefixes of both IP versions, and what each has other than the zero V. It is what
// tables are made from. Once sealed it never changes.
type Map[V comparable] struct {
	*bart.Table[V] // as last sealed

	version *byte  // tells it from others, without keeping their prefixes alive
	history []edit // latest first; it lets a compilation touch only what has changed

	draft   *bart.Txn[V]
	changed []netip.Prefix // given up at maxChanged
}

type edit struct {
	from    *byte
	changed []netip.Prefix
}

// NewMap returns an empty, sealed map.
func NewMap[V comparable]() Map[V] { return Map[V]{Table: new(bart.Table[V]), version: new(byte)} }

// Edit returns a copy to change, in constant time.
func (m *Map[V]) Edit() Map[V] {
	return Map[V]{Table: m.Table, version: m.version, history: m.history, draft: m.Txn()}
}

// Sealed reports whether no edit is under way.
func (m *Map[V]) Sealed() bool { return m.draft == nil }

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
func (m *Map[V]) Seal() {
	history := append([]edit{{m.version, m.changed}}, m.history[:min(len(m.history), maxEdits-1)]...)
	total := 0
	history = slices.DeleteFunc(history, func(e edit) bool {
		total += len(e.changed)
		return total >= maxChanged
	})
	*m = Map[V]{Table: m.draft.Commit(), version: new(byte), history: history}
}

// changesSince lists at least the prefixes whose values differ in an older map, if that is cheap.
func (m *Map[V]) changesSince(old *Map[V]) (changed []netip.Prefix, ok bool) {
	if m.Table == old.Table {
		return nil, true
	}
	if since := slices.IndexFunc(m.history, func(e edit) bool { return e.from == old.version }); since >= 0 {
		for _, e := range m.history[:since+1] {
			changed = append(changed, e.changed...)
		}
		return changed, true
	}
	if m.Size()+old.Size() >= maxChanged {
		return nil, false
	}
	for _, pair := range [...][2]*Map[V]{{m, old}, {old, m}} {
		for p, value := range pair[0].All() {
			if other, _ := pair[1].Get(p); other != value {
				changed = append(changed, p)
			}
		}
	}
	return changed, true
}
