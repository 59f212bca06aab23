package lcp

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// addressed marks a unicast packet that is to be judged but not routed: one of Linux's on its way
// out, or a network's broadcast on its way in. The IP input nodes pass no other with this flag.
const addressed = vector.LinkGroup

func unroutedSpec(v ip.Version) dataplane.Spec {
	const leaving, broadcast dataplane.Edge = 1, 2
	return dataplane.Spec{
		Name: v.Node("lcp-unrouted"),
		Help: "Leads round the lookup the packets that Linux has routed already, and a network's broadcasts.",
		Edges: []dataplane.Target{
			dataplane.Along(v.Received(), ip.RankPunt), leaving: dataplane.Along(v.Forwarded(), 0), broadcast: dataplane.Along(v.Delivered(), 0),
		},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range candidates(b, rows) {
				if fromLinux(b, r) {
					b.Next[r] = leaving
				} else if b.Flags[r]&(addressed|vector.Six) == addressed && b.IP4(r).Dst()[0] < 224 {
					b.Next[r], b.Out[r], b.Hop[r] = broadcast, vector.Local, uint32(ip.Local)
				}
			}
		}),
	}
}

func leavingSpec(v ip.Version) dataplane.Spec {
	const out dataplane.Edge = 1
	return dataplane.Spec{
		Name:  v.Node("lcp-leaving"),
		Help:  "Leads Linux's packets round the rewrite, so that they keep their Ethernet header and TTL.",
		Edges: []dataplane.Target{dataplane.Along(v.Forwarded(), ip.RankPunt), out: dataplane.To(iface.AnyOutput)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range candidates(b, rows) {
				if fromLinux(b, r) {
					b.Next[r], b.Flags[r], b.Cut[r] = out, b.Flags[r]&^addressed, 0
				}
			}
		}),
	}
}

func fromLinux(b *dataplane.Batch, r dataplane.Row) bool {
	return b.Flags[r]&addressed != 0 && b.In[r] == vector.Local
}

// candidates returns no rows if none of the vector is marked, which it finds out eight at a time.
func candidates(b *dataplane.Batch, rows []dataplane.Row) []dataplane.Row {
	var all uint64
	for i := 0; i < b.Len(); i += 8 {
		f := (*[8]vector.Flags)(b.Flags[i:])
		all |= uint64(f[0]) | uint64(f[1])<<8 | uint64(f[2])<<16 | uint64(f[3])<<24 | uint64(f[4])<<32 | uint64(f[5])<<40 | uint64(f[6])<<48 | uint64(f[7])<<56
	}
	if all&(0x0101010101010101*uint64(addressed)) == 0 {
		return nil
	}
	return rows
}
