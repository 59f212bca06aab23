// Package prefix maps addresses to small numbers by longest prefix, a vector at a time.
//
// A table is a trie: a flat root for the first 16 bits, then one node for each further byte. A node
// stores only the runs of equal entries among its 256, and a bitmap of where they start, so that a
// full Internet table stays in the CPU's last cache. Nodes are never changed; an update appends new
// ones and copies the root, which lets workers go on reading the old table without any lock.
//
// A compact table has no flat root, which takes 256 kB, and so two more levels of nodes.
package prefix

import (
	"math/bits"
	"net/netip"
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
	root  []uint32 // by the first 16 bits, or one entry in a compact table
	arena []uint32
	live  int // length of the arena when it last held nothing but live nodes
}

// key is an address in network order. An IPv4 address takes the first four bytes.
type key [16]byte

func keyOf(addr netip.Addr) (k key) {
	if addr.Is4() {
		*(*[4]byte)(k[:]) = addr.As4()
		return k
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
	key := keyOf(addr)
	return t.GetBytes(key[:])
}

// Get4 is like Get, for an IPv4 address as a number.
func (t *Table) Get4(address uint32) uint32 {
	return t.GetBytes([]byte{byte(address >> 24), byte(address >> 16), byte(address >> 8), byte(address)})
}

// GetBytes is like Get, for an address in network order.
func (t *Table) GetBytes(key []byte) uint32 {
	entry := t.root[t.rootIndex(key)]
	for depth := t.rootBytes(); entry >= branch; depth++ {
		entry = child(t.arena, entry, key[depth])
	}
	return entry
}

// Compact reports whether the table lacks the flat root.
func (t *Table) Compact() bool { return len(t.root) == 1 }

// rootBytes returns how many bytes of a key index the root.
func (t *Table) rootBytes() int { return len(t.root) >> 15 }

func (t *Table) rootIndex(key []byte) int { return (int(key[0])<<8 | int(key[1])) & (len(t.root) - 1) }

// Bytes returns the memory that the table takes.
func (t *Table) Bytes() int { return 4 * (len(t.root) + len(t.arena)) }
