package firewall

import (
	"encoding/binary"
	"math"
	"net/netip"

	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// The cases in which rules are tried. Each is tried by fewer of them than the one before.
const (
	caseOpening = iota // a packet that could start a flow: all rules
	caseStray          // one that could not: no stateful rule permits it
	caseOfFlow         // a reply or an error: only stateless rules have a say
)

// Ports that no rule's range holds.
const (
	noPort      = 1 << 16 // the protocol has none
	unknownPort = noPort + 1
)

func (r *rule) appendBoxes(boxes []box, index int) []box {
	b := box{rule: index}
	b.spans[fieldIn], b.spans[fieldOut] = interfaceSpan(r.from), interfaceSpan(r.to)
	b.spans[fieldSrcHigh], b.spans[fieldSrcLow] = prefixSpans(r.src)
	b.spans[fieldDstHigh], b.spans[fieldDstLow] = prefixSpans(r.dst)
	b.spans[fieldSrcPort], b.spans[fieldDstPort] = r.sport.span(), r.dport.span()
	if r.stateless {
		b.spans[fieldCase].high = caseOfFlow
	} else if r.action != permit {
		b.spans[fieldCase].high = caseStray
	}
	for _, b.spans[fieldProto] = range r.protoSpans() {
		boxes = append(boxes, b)
		if (r.sport.given || r.dport.given) && r.action != permit { // when in doubt, a rule that stops matches
			doubt := b
			doubt.spans[fieldSrcPort], doubt.spans[fieldDstPort] = span{unknownPort, unknownPort}, span{unknownPort, unknownPort}
			boxes = append(boxes, doubt)
		}
	}
	return boxes
}

func protoField(v ip.Version, proto uint8) uint64 { return uint64(v)<<8 | uint64(proto) }

func (r *rule) protoSpans() (spans []span) {
	for _, v := range ip.Versions() {
		proto := uint8(r.proto)
		if proto == vector.ProtoICMP { // "icmp" holds for both versions, as every rule does
			proto = vector.ICMPProto(vector.Flags(v))
		}
		switch {
		case !r.covers(v):
		case r.proto != anyProto:
			spans = append(spans, span{protoField(v, proto), protoField(v, proto)})
		case len(spans) > 0:
			spans[0].high = protoField(v, 255)
		default:
			spans = append(spans, span{protoField(v, 0), protoField(v, 255)})
		}
	}
	return spans
}

func interfaceSpan(i vector.Interface) span {
	if i == anyInterface {
		return span{uint64(vector.Local) + 1, math.MaxUint64}
	}
	return span{uint64(i), uint64(i)}
}

func (p portRange) span() span {
	if !p.given {
		return span{0, unknownPort}
	}
	return span{uint64(p.low), uint64(p.high)}
}

// halves returns an address as two numbers. An IPv4 address is the top of the first.
func halves(addr []byte) (high, low uint64) {
	if len(addr) == 4 {
		return uint64(binary.BigEndian.Uint32(addr)) << 32, 0
	}
	return binary.BigEndian.Uint64(addr), binary.BigEndian.Uint64(addr[8:])
}

func prefixSpans(p netip.Prefix) (high, low span) {
	if !p.IsValid() {
		return span{0, math.MaxUint64}, span{0, math.MaxUint64}
	}
	h, l := halves(p.Addr().AsSlice())
	return span{h, h | math.MaxUint64>>p.Bits()}, span{l, l | math.MaxUint64>>max(p.Bits()-64, 0)}
}

// setPacket describes the packet in row r.
func (p *point) setPacket(b *dataplane.Batch, r dataplane.Row, inCase uint64) {
	src, dst := b.AddressBytes(r)
	p[fieldSrcHigh], p[fieldSrcLow] = halves(src)
	p[fieldDstHigh], p[fieldDstLow] = halves(dst)
	proto := b.Proto[r]
	p[fieldProto], p[fieldCase] = protoField(ip.Version(ip.Side(b, r)), proto), inCase
	p[fieldIn], p[fieldOut] = uint64(b.In[r]), uint64(b.Out[r])
	switch {
	case !vector.HasPorts(proto):
		p[fieldSrcPort], p[fieldDstPort] = noPort, noPort
	case b.Flags[r]&vector.NoTransport != 0 || b.L4[r]+4 > b.End[r]:
		p[fieldSrcPort], p[fieldDstPort] = unknownPort, unknownPort
	default:
		p[fieldSrcPort], p[fieldDstPort] = uint64(b.UDP(r).SrcPort()), uint64(b.UDP(r).DstPort())
	}
}

// setFlow describes a packet with the tuple, on the path.
func (p *point) setFlow(t conntrack.Tuple, path conntrack.Path, inCase uint64) {
	p[fieldSrcHigh], p[fieldSrcLow] = addressHalves(t.Src.Addr())
	p[fieldDstHigh], p[fieldDstLow] = addressHalves(t.Dst.Addr())
	p[fieldProto], p[fieldCase] = protoField(ip.VersionOf(t.Src.Addr()), t.Proto), inCase
	p[fieldIn], p[fieldOut] = uint64(path.In), uint64(path.Out)
	if p[fieldSrcPort], p[fieldDstPort] = noPort, noPort; vector.HasPorts(t.Proto) {
		p[fieldSrcPort], p[fieldDstPort] = uint64(t.Src.Port()), uint64(t.Dst.Port())
	}
}

func addressHalves(addr netip.Addr) (high, low uint64) {
	bytes := addr.As16()
	return halves(bytes[16-addr.BitLen()/8:])
}

// reverse turns the point into that of a reply that comes back the same way.
func (p *point) reverse() {
	for _, pair := range [...][2]int{{fieldSrcHigh, fieldDstHigh}, {fieldSrcLow, fieldDstLow}, {fieldSrcPort, fieldDstPort}, {fieldIn, fieldOut}} {
		p[pair[0]], p[pair[1]] = p[pair[1]], p[pair[0]]
	}
	p[fieldCase] = caseOfFlow
}
