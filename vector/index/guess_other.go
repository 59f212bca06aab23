//go:build !amd64

package index

import (
	"unsafe"

	"weft/vector"
)

func guess(buckets []Bucket, homes *Homes, rows []vector.Row, ids *[vector.Size]uint32, _ unsafe.Pointer, _ uintptr) {
	guessPortable(buckets, homes, rows, ids)
}
