package prefix

import (
	"golang.org/x/sys/cpu"

	"weft/vector"
)

// In a large table these also prefetch the node that each row is to visit next.

//go:noescape
func enterBMI2(t *Table, b *Batch, rows []vector.Row) int

//go:noescape
func descendBMI2(t *Table, b *Batch, count, depth int) int

func enter(t *Table, b *Batch, rows []vector.Row) int {
	if cpu.X86.HasBMI2 {
		return enterBMI2(t, b, rows)
	}
	return enterPortable(t, b, rows)
}

func descend(t *Table, b *Batch, count, depth int) int {
	if cpu.X86.HasBMI2 {
		return descendBMI2(t, b, count, depth)
	}
	return descendPortable(t, b, count, depth)
}
