package index

import (
	"unsafe"

	"weft/vector"
)

//go:noescape
func guessAVX2(buckets []Bucket, homes *Homes, rows []vector.Row, ids *[vector.Size]uint32, entries unsafe.Pointer, size uintptr)

func guess(buckets []Bucket, homes *Homes, rows []vector.Row, ids *[vector.Size]uint32, entries unsafe.Pointer, size uintptr) {
	if vector.HaveSieves() {
		guessAVX2(buckets, homes, rows, ids, entries, size)
	} else {
		guessPortable(buckets, homes, rows, ids)
	}
}
