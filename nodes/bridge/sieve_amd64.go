package bridge

import (
	"weft/dataplane"
	"weft/vector"
)

// columns lets assembly see the layout.
type columns vector.Vector

//go:noescape
func locateRows(v *columns, rows []dataplane.Row, n *input, buckets *bucket, secret *[3]uint64, size, mask uint32)

//go:noescape
func switchRows(v *columns, rows []dataplane.Row, n *input, buckets *bucket, next *[vector.Size]dataplane.Edge) int

// locate finds the first bucket of each row's two stations, and starts loading them.
func (n *input) locate(b *dataplane.Batch, rows []dataplane.Row) {
	if t := n.stations.table; vector.HaveSieves() {
		size := t.size.Load()
		locateRows((*columns)(&b.Vector), rows, n, &t.buckets.Items[0], &t.secret, size, maskFor(size))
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
