//go:build !amd64

package vector

import "unsafe"

// prefetch changes no result, so its portable twin does nothing.
func prefetch(unsafe.Pointer, uintptr, []uint32) {}

func extract(column *[Size]uint16, value uint16, from, to *Mask) {
	extractPortable(column, value, from, to)
}

func sumWords(data []byte) Sum { return sumWordsPortable(data) }
