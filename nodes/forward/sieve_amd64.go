package forward

import (
	"weft/dataplane"
	"weft/vector"
)

// Assembly knows the layout and the constants only of this package.
type columns vector.Vector

const asmReassembled = vector.Reassembled

// rewriteGroups4 is [rewrite4] for leading groups of neighbouring rows, none longer than the least MTU.
//
//go:noescape
func rewriteGroups4(v *columns, rows []dataplane.Row, adjacencies []adjacency, next *[vector.Size]dataplane.Edge, version, leastMTU uint32) int

func sieve4(b *dataplane.Batch, rows []dataplane.Row, adjacencies []adjacency, version, leastMTU uint32) int {
	if !vector.HaveSieves() || len(rows) < 8 {
		return 0
	}
	return rewriteGroups4((*columns)(&b.Vector), rows, adjacencies, &b.Next, version, leastMTU)
}
