package vxlan

import (
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/tunnel"
	"weft/vector"
)

// Assembly knows the layouts and the constants only of this package.
//
//nolint:unused // it uses them all
type (
	columns vector.Vector
	entry   tunnel.Tunnel
	table   tunnel.Index
	hashed  tunnel.Flows
	secret  vector.Hasher // all that is in an ip.FlowHasher
	place   tunnel.Slot
)

const (
	asmCaptured    = vector.Captured
	asmTCP, asmUDP = vector.ProtoTCP, vector.ProtoUDP
	asmMultiplier  = tunnel.Multiplier - 1<<64
)

// encap4 takes whole, untagged frames of TCP or UDP with no IP options, that fit a tunnel over IPv4.
//
//go:noescape
func encap4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, byID *vector.PerInterface[*tunnel.Tunnel], flows *hashed) int

// input4 takes whole packets that have no checksum and no ECN mark to pass on.
//
//go:noescape
func input4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, index *table, partial *vector.PerInterface[bool]) int

// alike4 does the same for groups of one tunnel, given the 32 bytes from the TTL on of one of its packets.
//
//go:noescape
func alike4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, pattern *[32]byte, in vector.Interface, vrf vector.VRF, id vector.Interface) int

func sieveEncap(b *dataplane.Batch, rows []dataplane.Row, k *tunnel.Kind, flows *tunnel.Flows) []dataplane.Row {
	if !vector.HaveSieves() || len(rows) < 8 {
		return rows
	}
	return b.Spare[:encap4((*columns)(&b.Vector), rows, &b.Spare, &k.ByID, (*hashed)(flows))]
}

func sieveInput4(b *dataplane.Batch, rows []dataplane.Row, k *tunnel.Kind) []dataplane.Row {
	if !vector.HaveSieves() || len(rows) < 8 {
		return rows
	}
	// Often most packets are of the first one's tunnel.
	if r := rows[0]; b.IP4(r).Plain() && !*k.Partial.At(b.In[r]) {
		if t := find(b, r, &k.Index[ip.V4]); t != nil {
			const ttlAt = 8
			var pattern [32]byte
			copy(pattern[:], b.IP4(r)[ttlAt:])
			copy(pattern[vector.IP4Len-ttlAt:], t.Format.Header)
			if rows = b.Spare[:alike4((*columns)(&b.Vector), rows, &b.Spare, &pattern, b.In[r], b.VRF[r], t.ID)]; len(rows) == 0 {
				return nil
			}
		}
	}
	return b.Spare[:input4((*columns)(&b.Vector), rows, &b.Spare, (*table)(&k.Index[ip.V4]), &k.Partial)]
}
