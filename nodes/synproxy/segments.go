package synproxy

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// leastMSS is assumed of a peer that names none (RFC 9293 §3.7.1).
const leastMSS = 536

// segment is one without data. Its options are those of a SYN.
type segment struct {
	Greeting
	srcPort, dstPort uint16
	ack              uint32
	flags            uint8
}

const longestSegment = vector.TCPLen + 12

// appendTo adds the segment, without its checksum.
func (s *segment) appendTo(out []byte) []byte {
	var h vector.TCP
	h.Fill(s.srcPort, s.dstPort, s.Seq, s.ack, s.flags)
	binary.BigEndian.PutUint16(h[vector.TCPWindow:], s.Window)
	out = append(out, h[:]...)
	if s.MSS != 0 {
		out = append(out, vector.OptionMSS, 4, byte(s.MSS>>8), byte(s.MSS))
	}
	if s.SACK {
		out = append(out, vector.OptionPad, vector.OptionPad, vector.OptionSACKPermitted, 2)
	}
	if s.Scaling {
		out = append(out, vector.OptionPad, vector.OptionScale, 3, s.Shift)
	}
	(*vector.TCP)(out).SetHeaderLen(len(out))
	return out
}

// replace puts the segment in place of the one in row r, and keeps the IP header.
func (s *segment) replace(b *dataplane.Batch, r dataplane.Row) {
	var space [longestSegment]byte
	bytes := s.appendTo(space[:0])
	// The headers move back into the headroom as far as the segment grows, since its end may be the buffer's.
	grown := uint32(max(len(bytes)-len(b.Segment(r)), 0))
	copy(b.Bytes(b.Start[r]-grown, b.L4[r]), b.Bytes(b.Start[r], b.L4[r]))
	b.Start[r], b.L3[r], b.L4[r] = b.Start[r]-grown, b.L3[r]-grown, b.L4[r]-grown
	b.End[r], b.Cut[r] = b.L4[r]+uint32(len(bytes)), 0
	copy(b.Segment(r), bytes)
	if b.Flags[r]&vector.Six != 0 {
		b.IP6(r).SetPayloadLen(int(b.IPLength(r)) - vector.IP6Len)
	} else {
		b.IP4(r).SetLength(int(b.IPLength(r)))
		vector.SealIP4(b.Bytes(b.L3[r], b.L4[r]))
	}
	b.PseudoHeader(r).Seal(b.Segment(r), vector.TCPChecksum)
}

// answer emits the segment, from the destination of row r to its source, in a VRF. It may return nil.
func (s *segment) answer(b *dataplane.Batch, r dataplane.Row, vrf vector.VRF, edge dataplane.Edge) *vector.Packet {
	var space [longestSegment]byte
	s.srcPort, s.dstPort = b.TCP(r).DstPort(), b.TCP(r).SrcPort()
	header, bytes := ip.Header{Proto: vector.ProtoTCP, TTL: ip.OwnTTL, VRF: vrf}, s.appendTo(space[:0])
	header.Dst, header.Src = b.Addresses(r)
	p, payload := header.Emit(b, edge+ip.Side(b, r), len(bytes))
	if p != nil {
		copy(payload, bytes)
		ip.Seal(b, p, vector.TCPChecksum)
		p.Out, p.Time = b.In[r], b.Time[r]
	}
	return p
}

// BecomeSYN turns a client's segment in row r into the SYN that says a greeting.
func BecomeSYN(b *dataplane.Batch, r dataplane.Row, g Greeting) {
	s := segment{Greeting: g, srcPort: b.TCP(r).SrcPort(), dstPort: b.TCP(r).DstPort(), flags: vector.SYN}
	s.replace(b, r)
}
