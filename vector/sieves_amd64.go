package vector

import "golang.org/x/sys/cpu"

func haveSieves() bool { return cpu.X86.HasAVX2 }

//go:noescape
func sieveEthernet(v *Vector, rows []Row, left *[Size]Row, pattern *[16]byte, next *[Size]uint16, edge uint16) int

//go:noescape
func sieveIP4(v *Vector, rows []Row, left *[Size]Row) int

//go:noescape
func tallyGroups(v *Vector, rows []Row, column *[Size]uint16, value uint16) (n int, bytes uint64)
