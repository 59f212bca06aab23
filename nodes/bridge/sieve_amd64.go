package bridge

import (
	"weft/dataplane"
	"weft/vector"
)

// columns lets assembly see the layout.
type columns vector.Vector

// ahead is how many rows before their turn buckets are loaded.
const ahead = 24

// expected is the first buckets of each row's destination and source. The last row's
// are always at the same place, so that any tail of the rows finds its own.
type expected [2 * (vector.Size + ahead)]uint32

//go:noescape
func locateRows(v *columns, rows []dataplane.Row, n *input, secret *[3]uint64, size, mask uint32)

//go:noescape
func switchRows(v *columns, rows []dataplane.Row, n *input, buckets *bucket, next *[vector.Size]dataplane.Edge) int

// locate finds the first bucket of each row's two stations.
func (n *input) locate(b *dataplane.Batch, rows []dataplane.Row) {
	if t := n.stations.table; vector.HaveSieves() {
		size := t.size.Load()
		locateRows((*columns)(&b.Vector), rows, n, &t.secret, size, maskFor(size))
		vector.Prefetch(t.buckets.Items, n.expected[2*(vector.Size-len(rows)):][:2*min(ahead, len(rows))])
	}
}

// sieve does [input.decide] for the leading rows that pass between two stations which are where
// they were expected, and that teach nothing. It returns the rest.
func (n *input) sieve(b *dataplane.Batch, rows []dataplane.Row) []dataplane.Row {
	if !vector.HaveSieves() || len(rows) == 0 {
		return rows
	}
	return rows[switchRows((*columns)(&b.Vector), rows, n, &n.stations.buckets.Items[0], &b.Next):]
}
