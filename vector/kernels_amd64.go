package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

//go:noescape
func prefetch(base unsafe.Pointer, size uintptr, indexes []uint32)

//go:noescape
func extractAVX2(column *[Size]uint16, value uint16, from, to *Mask)

// sumBlocksAVX2 takes a positive multiple of 32 bytes.
//
//go:noescape
func sumBlocksAVX2(data []byte) Sum

func extract(column *[Size]uint16, value uint16, from, to *Mask) {
	if cpu.X86.HasAVX2 {
		extractAVX2(column, value, from, to)
	} else {
		extractPortable(column, value, from, to)
	}
}

func sumWords(data []byte) Sum {
	blocks := len(data) &^ 31
	if blocks < 64 || !cpu.X86.HasAVX2 {
		return sumWordsPortable(data)
	}
	return sumBlocksAVX2(data[:blocks]) + sumWordsPortable(data[blocks:])
}

//go:noescape
func listBMI2(m *Mask, space *[Size]Row) int

func list(m *Mask, space *[Size]Row) []Row {
	if m[0]>>16|m[1]|m[2]|m[3] == 0 || !HaveSieves() {
		return listPortable(m, space)
	}
	return space[:listBMI2(m, space)]
}
