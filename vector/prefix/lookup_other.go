//go:build !amd64

package prefix

import "weft/vector"

func enter(t *Table, b *Batch, rows []vector.Row) int  { return enterPortable(t, b, rows) }
func descend(t *Table, b *Batch, count, depth int) int { return descendPortable(t, b, count, depth) }
