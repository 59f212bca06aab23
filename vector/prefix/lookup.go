package prefix

import (
	"encoding/binary"

	"weft/vector"
)

// Batch is the working space of [Table.Lookup].
type Batch struct {
	// The kernels read these.
	keys   []byte
	at     *[vector.Size]uint32
	values *[vector.Size]uint32
	large  bool                    // the nodes are too many to stay near the core, so prefetching pays
	rows   [vector.Size]vector.Row // that have further to go
}

// Lookup sets values[r], for each of rows, which ascend, to the value of the address at keys[at[r]]. All rows go
// down one level before any goes down the next, so their cache misses overlap, and no branch
// depends on the data.
func (t *Table) Lookup(b *Batch, keys []byte, at *[vector.Size]uint32, rows []vector.Row, values *[vector.Size]uint32) {
	b.keys, b.at, b.values, b.large = keys, at, values, len(t.arena) > 128<<10
	var n int
	if t.Compact() {
		n = enterCompact(t, b, rows)
	} else {
		n = enter(t, b, rows)
	}
	for depth := t.rootBytes(); n > 0; depth++ {
		n = descend(t, b, n, depth)
	}
}

func enterCompact(t *Table, b *Batch, rows []vector.Row) int {
	entry := t.root[0]
	for _, r := range rows {
		b.values[r] = entry
	}
	return copy(b.rows[:], rows) * int(entry/branch)
}

// enterPortable looks the rows up in the root, and returns how many have further to go.
func enterPortable(t *Table, b *Batch, rows []vector.Row) (n int) {
	for _, r := range rows {
		entry := t.root[binary.BigEndian.Uint16(b.keys[b.at[r]:])]
		b.values[r], b.rows[uint8(n)] = entry, r
		n += int(entry / branch)
	}
	return n
}

// descendPortable takes the first count of b.rows down one level.
func descendPortable(t *Table, b *Batch, count, depth int) (n int) {
	for _, r := range b.rows[:count] {
		entry := child(t.arena, b.values[r], b.keys[int(b.at[r])+depth])
		b.values[r], b.rows[uint8(n)] = entry, r
		n += int(entry / branch)
	}
	return n
}
