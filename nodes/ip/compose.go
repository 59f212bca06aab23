package ip

import (
	"net/netip"

	"weft/dataplane"
	"weft/vector"
)

// OwnTTL is for packets that the router makes. They are routed like any other, and leave with 64.
const OwnTTL = 64 + 1

// Header describes the IP header of a packet that the router makes.
type Header struct {
	Src, Dst netip.Addr
	Proto    uint8
	TTL      uint8
	VRF      vector.VRF // to be routed in; for an answer, [Router.Origin]
}

// Emit makes a packet with the header and a zeroed payload, which it returns for the node to fill
// in and [Seal]. It returns nil if there is no room. A link-local destination needs Out to be set.
func (h Header) Emit(b *dataplane.Batch, edge dataplane.Edge, length int) (p *vector.Packet, payload []byte) {
	if p = b.Emit(edge, vector.EthernetLen+VersionOf(h.Dst).HeaderLen()+length); p == nil {
		return nil, nil
	}
	clear(b.Bytes(p.Start, p.End))
	p.L4 = p.End - uint32(length)
	h.Prepend(b, p)
	return p, b.Bytes(p.L4, p.End)
}

// Prepend writes the header, and the type of the frame, before the transport header of p. Nodes
// that answer in place use it to replace whatever stood there.
func (h Header) Prepend(b *dataplane.Batch, p *vector.Packet) {
	version, length := VersionOf(h.Dst), int(p.End+p.Cut-p.L4)
	p.L3 = p.L4 - uint32(version.HeaderLen())
	p.Start, p.In, p.Proto, p.Flags = p.L3-vector.EthernetLen, vector.Local, h.Proto, vector.Flags(version)
	p.VRF = h.VRF
	frame, header := (*vector.Ethernet)(b.Bytes(p.Start, p.L3)), b.Bytes(p.L3, p.L4)
	if version == V4 {
		frame.SetType(vector.TypeIP4)
		(*vector.IP4)(header).Fill(h.Src, h.Dst, h.Proto, h.TTL, uint16(b.Serial()), length)
	} else {
		frame.SetType(vector.TypeIP6)
		(*vector.IP6)(header).Fill(h.Src, h.Dst, h.Proto, h.TTL, length)
	}
}

// Seal fills in the transport checksum of p, which stands at the given offset in its header.
func Seal(b *dataplane.Batch, p *vector.Packet, offset int) {
	segment := b.Bytes(p.L4, p.End)
	vector.PseudoHeader(b.Bytes(p.L3, p.End), p.Proto, len(segment)).Seal(segment, offset)
}
