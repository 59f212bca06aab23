package ip

import (
	"weft/dataplane"
	"weft/vector"
)

// Services is where features hook what the router itself takes: by protocol number, or by [ICMPType].
func (v Version) Services() dataplane.Point { return dataplane.Point(v.Node("services")) }

// ICMPType returns the key of an ICMP message type at [Version.Services].
func ICMPType(t uint8) uint32 { return 256 + uint32(t) }

const (
	refused dataplane.Edge = iota
	fragment
	damaged
	unwanted
	routedOn
)

func localSpec(v Version) dataplane.Spec {
	return dataplane.Spec{
		Name: v.Node("local"),
		Help: "Verifies packets for the router itself, and passes them on by protocol or ICMP type.",
		Edges: []dataplane.Target{
			refused:  v.Refuser(),
			fragment: dataplane.Drop("fragment for the router"),
			damaged:  dataplane.Drop("bad transport header or checksum"),
			unwanted: dataplane.Drop("nothing here takes this message"),
			routedOn: dataplane.Drop("source route option"),
		},
		Dispatch: v.Services(),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &local{}
			for key, edge := range s.Hooks() {
				n.services[key] = edge
			}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type local struct{ services [512]dataplane.Edge }

func (n *local) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		proto, flags := b.Proto[r], b.Flags[r]
		icmp, key := proto == vector.ICMPProto(flags), uint32(proto)
		if icmp {
			key = ICMPType(b.ICMP(r).Type())
		}
		_, dst := b.Addresses(r)
		switch {
		case flags&vector.Fragment != 0:
			b.Next[r] = fragment
		case flags&vector.Six != 0 && vector.WalkExtensions(b.Datagram(r)).FinalDst != vector.IP6Dst:
			b.Next[r] = routedOn // the router is only a stop on its way (RFC 8200 §4.4, RFC 5095)
		case flags&vector.NoTransport != 0, !b.TransportWhole(r), flags&vector.Captured == 0 && !b.ChecksumValid(r):
			b.Next[r] = damaged
		case n.services[key] != refused:
			b.Next[r] = n.services[key]
		case icmp || proto == vector.ProtoNone || !Unicast(dst):
			b.Next[r] = unwanted
		case proto == vector.ProtoUDP || proto == vector.ProtoTCP:
			Refuse(b, r, refused, ClosedPort, 0)
		default:
			Refuse(b, r, refused, UnknownProtocol, 0)
		}
	}
}
