//go:build !amd64

package vlan

import (
	"weft/dataplane"
	"weft/vector"
)

func sieveUntag(_ *dataplane.Batch, rows []dataplane.Row, _ *[2 * vlans]entry) []dataplane.Row {
	return rows
}

func sieveTag(_ *dataplane.Batch, rows []dataplane.Row, _ *vector.PerInterface[encapsulation]) []dataplane.Row {
	return rows
}
