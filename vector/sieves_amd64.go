package vector

import "golang.org/x/sys/cpu"

// HaveSieves reports whether the CPU has what sieves use. Every one with these two has MOVBE too.
func HaveSieves() bool { return cpu.X86.HasAVX2 && cpu.X86.HasBMI2 }

//go:noescape
func sieveTranslate(v *Vector, rows []Row, left *[Size]Row, to *[Size]Endpoint, side Side) int

//go:noescape
func translateGroups(v *Vector, rows []Row, left *[Size]Row, to *[Size]Endpoint, side Side) int

//go:noescape
func sieveEthernet(v *Vector, rows []Row, left *[Size]Row, pattern *[16]byte, next *[Size]uint16, edge uint16) int

//go:noescape
func sieveIP4(v *Vector, rows []Row, left *[Size]Row) int

//go:noescape
func tallyGroups(v *Vector, rows []Row, column *[Size]uint16, value uint16) (n int, bytes uint64)

//go:noescape
func outGroups(v *Vector, rows []Row, byHop []Interface) int

//go:noescape
func passGroups(v *Vector, rows []Row, allowed *[Size]Interface, next *[Size]uint16) int

//go:noescape
func tallyAlikeGroups(v *Vector, rows []Row, column *[Size]Interface, accounts *PerInterface[Account], class uint64) int
