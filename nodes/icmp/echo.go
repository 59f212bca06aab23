package icmp

import (
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// echoTypes gives the types of a request and of its reply.
func echoTypes(v ip.Version) (request, reply uint8) {
	if v == ip.V4 {
		return vector.ICMPEcho, vector.ICMPEchoReply
	}
	return vector.ICMP6Echo, vector.ICMP6EchoReply
}

func echoSpec(v ip.Version, router *ip.Router) dataplane.Spec {
	const reply, toGroup dataplane.Edge = 0, 1
	_, replyType := echoTypes(v)
	return dataplane.Spec{
		Name:  v.Node("icmp-echo"),
		Help:  "Turns echo requests into replies.",
		Edges: []dataplane.Target{reply: v.Originate(), toGroup: dataplane.Drop("echo request to a group")},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				header := ip.Header{Proto: b.Proto[r], TTL: ip.OwnTTL, VRF: router.Origin(b, r)}
				if header.Dst, header.Src = b.Addresses(r); !ip.Unicast(header.Src) {
					b.Next[r] = toGroup
					continue
				}
				b.ICMP(r).SetType(replyType)
				p := b.Get(r)
				p.Out = p.In
				header.Prepend(b, &p)
				ip.Seal(b, &p, vector.ICMPChecksum)
				b.Set(r, &p)
				b.Hand(r, reply, b.Worker())
			}
		}),
	}
}
