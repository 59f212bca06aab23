package ip

import (
	"weft/dataplane"
	"weft/vector"
)

// Assembly knows the layout and the constants only of this package.
type (
	columns vector.Vector
	hashKey vector.Hasher
)

const (
	asmPortless = vector.Fragment | vector.NoTransport
	asmIP4Src   = vector.IP4Dst - 4
)

//go:noescape
func chooseBMI2(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, byHop []choices, key *hashKey) int

// sieveChoices4 is [lookup.choose] for whole TCP and UDP packets of IPv4. It returns the other rows.
func sieveChoices4(b *dataplane.Batch, rows []dataplane.Row, r *Router) []dataplane.Row {
	if !vector.HaveSieves() {
		return rows
	}
	return b.Spare[:chooseBMI2((*columns)(&b.Vector), rows, &b.Spare, r.choices, (*hashKey)(&r.Flows.hasher))]
}
