package prefix

import (
	"net/netip"
	"slices"
)

// Editor makes a table by painting prefixes, each over whatever was there. Painting in address
// order, shorter prefixes first, gives longest-prefix matching and writes each node once.
type Editor struct {
	table Table
	fresh bool
	path  key             // leads to the open nodes
	open  [16][256]uint32 // nodes on the path, expanded; open[0] is indexed by the first byte after the root's
	depth int             // how many are open
}

// New starts a table in which every address has the value 0.
func New() *Editor { return &Editor{table: Table{root: make([]uint32, 1<<16)}, fresh: true} }

// NewCompact is like [New], for a table that takes little memory and longer to look up.
func NewCompact() *Editor { return &Editor{table: Table{root: make([]uint32, 1)}, fresh: true} }

// Edit starts a successor to t, which stays valid. Successors share t's spare room, so of the
// tables made from t only the latest may be used.
func (t *Table) Edit() *Editor {
	return &Editor{table: Table{root: slices.Clone(t.root), arena: t.arena, live: t.live}}
}

// Wasteful reports whether replaced nodes take so much room that the table should be made anew.
func (t *Table) Wasteful() bool { return len(t.arena) > 2*t.live+max(len(t.root), 1<<10) }

// Paint gives every address of p the value, which is at most [MaxValue].
func (e *Editor) Paint(p netip.Prefix, value uint32) {
	key := keyOf(p.Masked().Addr())
	first := e.table.rootBytes()
	depth := max((p.Bits()+7)/8-first, 0)
	for e.depth > depth || e.depth > 0 && string(key[:first+e.depth-1]) != string(e.path[:first+e.depth-1]) {
		e.closeNode()
	}
	e.path = key
	for e.depth < depth {
		e.openNode()
	}
	fill(e.entries()[:1<<(8*(first+depth)-p.Bits())], value)
}

// Table ends the edit.
func (e *Editor) Table() *Table {
	for e.depth > 0 {
		e.closeNode()
	}
	table := e.table
	if e.fresh {
		table.live = len(table.arena)
	}
	return &table
}

// entries returns the deepest open node, from the entry that the path leads to.
func (e *Editor) entries() []uint32 {
	if e.depth == 0 {
		return e.table.root[e.table.rootIndex(e.path[:]):]
	}
	return e.open[e.depth-1][e.path[e.table.rootBytes()+e.depth-1]:]
}

func (e *Editor) openNode() {
	entry, node := e.entries()[0], &e.open[e.depth]
	e.depth++
	if entry < branch {
		fill(node[:], entry)
		return
	}
	for b := range node {
		node[b] = child(e.table.arena, entry, uint8(b))
	}
}

func (e *Editor) closeNode() {
	e.depth--
	node := &e.open[e.depth]
	var packed [headerWords + 256]uint32
	runs, previous := 0, ^node[0]
	for b, entry := range node {
		if b%32 == 0 {
			packed[bitmapWords+b/128] |= uint32(runs) << (b / 32 % 4 * 8)
		}
		if entry != previous {
			packed[b/32] |= 1 << (b % 32)
			packed[headerWords+runs], previous = entry, entry
			runs++
		}
	}
	if runs == 1 { // one value throughout needs no node
		e.entries()[0] = node[0]
		return
	}
	e.entries()[0] = branch | uint32(len(e.table.arena))
	e.table.arena = append(e.table.arena, packed[:headerWords+runs]...)
}

func fill(entries []uint32, value uint32) {
	for i := range entries {
		entries[i] = value
	}
}
