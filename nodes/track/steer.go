package track

import (
	"encoding/binary"
	"slices"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

func steerSpec() dataplane.Spec {
	const stay, handOff dataplane.Edge = 0, 2 // each the first of a pair
	onward := ip.Onward(ip.RankSteer)
	return dataplane.Spec{
		Name:  "steer",
		Help:  "Hands each packet to the worker that owns its pair of addresses.",
		Edges: slices.Concat(onward, []dataplane.Target{dataplane.Queued(onward[0]), dataplane.Queued(onward[1])}),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			hasher, self, workers := vector.NewHasher(s.Seed, "steer"), s.Worker, uint32(s.Workers)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					owner, edge := int(vector.Scale(hashEnds(&hasher, b, r), workers)), stay
					if owner != self {
						edge = handOff
					}
					b.Hand(r, edge+ip.Side(b, r), owner)
				}
			}}, nil
		},
	}
}

// hashEnds hashes the addresses of a packet's flow, the same in both directions. Ports are left
// out, so that fragments go where whole packets do.
func hashEnds(hasher *vector.Hasher, b *dataplane.Batch, r dataplane.Row) uint64 {
	flags := b.Flags[r]
	src, dst := b.AddressBytes(r)
	if b.Proto[r] == vector.ICMPProto(flags) && flags&vector.NoTransport == 0 && b.ICMP(r).IsError(flags) {
		if quote, ok := b.Quote(r); ok {
			src, dst = quote.Src, quote.Dst
		}
	} else if flags&vector.Observed != 0 {
		dst = b.FinalDestination(r)
	}
	x, y := uint64(binary.LittleEndian.Uint32(src)), uint64(binary.LittleEndian.Uint32(dst))
	if flags&vector.Six != 0 {
		x, y = hasher.Address((*[16]byte)(src)), hasher.Address((*[16]byte)(dst))
	}
	return hasher.Pair(min(x, y), max(x, y))
}
