package vlan

import (
	"weft/dataplane"
	"weft/vector"
)

// columns lets assembly see the layout.
type columns vector.Vector

//go:noescape
func untagGroups(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, page *[2 * vlans]entry) int

//go:noescape
func tagGroups(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, all *vector.PerInterface[encapsulation], next *[vector.Size]dataplane.Edge) int

// sieveUntag takes frames with a dot1q tag that leads to one sub-interface only, and returns the rest.
func sieveUntag(b *dataplane.Batch, rows []dataplane.Row, page *[2 * vlans]entry) []dataplane.Row {
	if !vector.HaveSieves() || len(rows) < 8 {
		return rows
	}
	return b.Spare[:untagGroups((*columns)(&b.Vector), rows, &b.Spare, page)]
}

// sieveTag is [addTags] for groups of neighbouring rows, and returns the rest.
func sieveTag(b *dataplane.Batch, rows []dataplane.Row, all *vector.PerInterface[encapsulation]) []dataplane.Row {
	if !vector.HaveSieves() || len(rows) < 8 {
		return rows
	}
	return b.Spare[:tagGroups((*columns)(&b.Vector), rows, &b.Spare, all, &b.Next)]
}
