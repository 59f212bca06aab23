// Package prefix maps addresses to small numbers by longest prefix, a vector at a time.
//
// A table is a trie: a flat root for the first 16 bits, then one node for each further byte. A node
// stores only the runs of equal entries among its 256, and a bitmap of where they start, so that a
// full Internet table stays in the CPU's last cache. Nodes are never changed; an update appends new
// ones and copies the root, which lets workers go on reading the old table without any lock.
package prefix

import (
	"math/bits"
	"net/netip"

	"weft/vector"
)

// MaxValue is the largest value that a table can hold.
const MaxValue = branch - 1

// An entry is either a value or, with the branch bit, the position of a node in the arena.
const branch = 1 << 31

// A node is eight words of bitmap, two words that give for each of those the number of runs that
// start before it, and then one entry to a run.
const (
	bitmapWords = 8
	headerWords = bitmapWords + 2
)

// Table is an immutable map from the addresses of one IP version to values.
type Table struct {
	root  *[1 << 16]uint32
	arena []uint32
	live  int // length of the arena when it last held nothing but live nodes
}

// Key is an address in network order. An IPv4 address takes the first four bytes.
type Key [16]byte

// KeyOf converts an address.
func KeyOf(addr netip.Addr) (key Key) {
	if addr.Is4() {
		*(*[4]byte)(key[:]) = addr.As4()
		return key
	}
	return addr.As16()
}

func child(arena []uint32, entry uint32, b uint8) uint32 {
	at := int(entry &^ branch)
	header := (*[headerWords]uint32)(arena[at : at+headerWords])
	before := uint8(header[bitmapWords+b>>7] >> (b >> 2 & 24))
	return arena[at+headerWords-1+int(before)+bits.OnesCount32(header[b>>5]<<(^b&31))]
}

// Get returns the value for one address.
func (t *Table) Get(addr netip.Addr) uint32 {
	key := KeyOf(addr)
	entry := t.root[uint16(key[0])<<8|uint16(key[1])]
	for depth := 2; entry >= branch; depth++ {
		entry = child(t.arena, entry, key[depth])
	}
	return entry
}

// Batch holds the keys for [Table.Lookup], by row, and its working space.
type Batch struct {
	Keys [vector.Size]Key

	rows  [vector.Size]vector.Row
	nodes [vector.Size]uint32
}

// cachedWords is the arena size up to which nodes stay near the core, and prefetching only costs.
const cachedWords = 64 << 10

// Lookup sets values[r] to the value for b.Keys[r], for each of rows. All rows go down one level
// before any goes down the next, so their cache misses overlap and no branch depends on the data.
func (t *Table) Lookup(b *Batch, rows []vector.Row, values *[vector.Size]uint32) {
	root, arena := t.root, t.arena
	n := 0
	for _, r := range rows {
		entry := root[uint16(b.Keys[r][0])<<8|uint16(b.Keys[r][1])]
		values[r], b.rows[uint8(n)], b.nodes[uint8(n)] = entry, r, entry&^branch
		n += int(entry / branch)
	}
	for depth := 2; n > 0; depth++ {
		if len(arena) > cachedWords {
			vector.Prefetch(arena, b.nodes[:n])
			vector.Prefetch(arena[headerWords+6:], b.nodes[:n])
		}
		n = b.descend(arena, b.rows[:n], depth, values)
	}
}

// descend takes rows down one level, and returns how many of them have further to go.
func (b *Batch) descend(arena []uint32, rows []vector.Row, depth int, values *[vector.Size]uint32) (n int) {
	for _, r := range rows {
		entry := child(arena, values[r], b.Keys[r][depth&15])
		values[r], b.rows[uint8(n)], b.nodes[uint8(n)] = entry, r, entry&^branch
		n += int(entry / branch)
	}
	return n
}

// Bytes returns the memory that the table takes.
func (t *Table) Bytes() int { return 4 * (len(t.root) + len(t.arena)) }
