//go:build !amd64

package conntrack

import "weft/vector"

// Without sieves, these are never called.

func sieveKeys(*view, *Lookup, *columns, []vector.Row, Zone) int { panic("no sieve") }

func sieveAdmitted(*view, *Lookup, *columns, []vector.Row, *Admission, *[256]uint16, *[256]uint16) int {
	panic("no sieve")
}

func admitGroups(*view, *Lookup, *columns, []vector.Row, *Admission, *[256]uint16, *[256]uint16) int {
	panic("no sieve")
}

func sieveUDP(*view, *Lookup, *columns, []vector.Row, *Admission, *[256]uint16) int {
	panic("no sieve")
}

func sieveTCP(*view, *Lookup, *columns, []vector.Row, *Admission) int { panic("no sieve") }
