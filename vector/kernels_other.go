//go:build !amd64

package vector

import "unsafe"

// prefetch changes no result, so its portable twin does nothing.
func prefetch(unsafe.Pointer, uintptr, []uint32) {}

func extract(column *[Size]uint16, value uint16, from, to *Mask) {
	extractPortable(column, value, from, to)
}

func list(m *Mask, space *[Size]Row) []Row { return listPortable(m, space) }

func sumWords(data []byte) Sum { return sumWordsPortable(data) }

// HaveSieves reports whether the CPU has what sieves use.
func HaveSieves() bool { return false }

// Without sieves, these are never called.

func sieveEthernet(*Vector, []Row, *[Size]Row, *[16]byte, *[Size]uint16, uint16) int {
	panic("no sieve")
}
func sieveTranslate(*Vector, []Row, *[Size]Row, *[Size]Endpoint, Side) int  { panic("no sieve") }
func translateGroups(*Vector, []Row, *[Size]Row, *[Size]Endpoint, Side) int { panic("no sieve") }
func sieveIP4(*Vector, []Row, *[Size]Row) int                               { panic("no sieve") }
func tallyGroups(*Vector, []Row, *[Size]uint16, uint16) (int, uint64)       { panic("no sieve") }
func outGroups(*Vector, []Row, []Interface) int                             { panic("no sieve") }
func passGroups(*Vector, []Row, *[Size]Interface, *[Size]uint16) int        { panic("no sieve") }

func tallyAlikeGroups(*Vector, []Row, *[Size]Interface, *PerInterface[Account], uint64) int {
	panic("no sieve")
}
