package prefix

import (
	"weft/vector"
)

//go:noescape
func enterBMI2(t *Table, b *Batch, rows []vector.Row) int

//go:noescape
func descendBMI2(t *Table, b *Batch, count, depth int) int

func enter(t *Table, b *Batch, rows []vector.Row) int {
	if vector.HaveSieves() {
		return enterBMI2(t, b, rows)
	}
	return enterPortable(t, b, rows)
}

func descend(t *Table, b *Batch, count, depth int) int {
	if vector.HaveSieves() {
		return descendBMI2(t, b, count, depth)
	}
	return descendPortable(t, b, count, depth)
}
