package vxlan

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/tunnel"
	"weft/vector"
)

// oneFlowSpec keeps the inner flows of a tunnel from each taking a second entry of the flow table. It
// also leads round the NAT, which may have given the tunnel's port to an inside host.
func oneFlowSpec(k *tunnel.Kind, v ip.Version) dataplane.Spec {
	const ours dataplane.Edge = 1
	var ports [1 << 16 / 64]uint64
	for _, t := range k.All {
		ports[t.Format.Port/64] |= 1 << (t.Format.Port % 64)
	}
	return dataplane.Spec{
		Name:  v.Node("vxlan-one-flow"),
		Help:  "Gives all VXLAN packets from a peer the same source port, so that they are tracked as one flow.",
		Edges: []dataplane.Target{dataplane.Along(v.Received(), ip.RankTunnelFlow), ours: dataplane.Along(v.Received(), ip.RankDestinationNAT)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				h, le := b.UDP(r), binary.LittleEndian
				if port := h.DstPort(); ports[port/64]>>(port%64)&1 == 0 || find(b, r, &k.Index[v]) == nil {
					continue
				}
				if checksum(h) != 0 {
					setChecksum(h, vector.Sum(^checksum(h))+vector.Sum(^le.Uint16(h[0:]))+vector.Sum(le.Uint16(h[2:])))
				}
				copy(h[0:2], h[2:4])
				b.Next[r] = ours
			}
		}),
	}
}
