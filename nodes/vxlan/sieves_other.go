//go:build !amd64

package vxlan

import (
	"weft/dataplane"
	"weft/nodes/tunnel"
)

func sieveEncap(_ *dataplane.Batch, rows []dataplane.Row, _ *tunnel.Kind, _ *tunnel.Flows) []dataplane.Row {
	return rows
}

func sieveInput4(_ *dataplane.Batch, rows []dataplane.Row, _ *tunnel.Kind) []dataplane.Row {
	return rows
}
