package vector

import (
	"encoding/binary"
	"net/netip"
)

// IP protocol numbers.
const (
	ProtoHopByHop    = 0
	ProtoICMP        = 1
	ProtoTCP         = 6
	ProtoUDP         = 17
	ProtoDCCP        = 33
	ProtoRouting     = 43
	ProtoFragment    = 44
	ProtoAH          = 51
	ProtoICMP6       = 58
	ProtoNone        = 59
	ProtoDestination = 60
	ProtoSCTP        = 132
	ProtoUDPLite     = 136
)

// HasPorts reports whether a protocol's header starts with a source and a destination port.
func HasPorts(proto uint8) bool {
	return proto == ProtoTCP || proto == ProtoUDP || proto == ProtoSCTP || proto == ProtoUDPLite
}

// ICMPProto returns the number of ICMP in the IP version that flags name.
func ICMPProto(flags Flags) uint8 {
	if flags&Six != 0 {
		return ProtoICMP6
	}
	return ProtoICMP
}

// Addresses returns the source and destination of the IP packet in row r.
func (v *Vector) Addresses(r Row) (src, dst netip.Addr) {
	if v.Flags[r]&Six != 0 {
		return netip.AddrFrom16(*v.IP6(r).Src()), netip.AddrFrom16(*v.IP6(r).Dst())
	}
	return netip.AddrFrom4(*v.IP4(r).Src()), netip.AddrFrom4(*v.IP4(r).Dst())
}

// AddressBytes is like Addresses, but returns the bytes in the packet.
func (v *Vector) AddressBytes(r Row) (src, dst []byte) {
	if v.Flags[r]&Six != 0 {
		return v.IP6(r).Src()[:], v.IP6(r).Dst()[:]
	}
	return v.IP4(r).Src()[:], v.IP4(r).Dst()[:]
}

// FinalDestination returns the address that row r will end at, which for IPv6 may be in a routing header.
func (v *Vector) FinalDestination(r Row) []byte {
	if v.Flags[r]&Six == 0 {
		return v.IP4(r).Dst()[:]
	}
	packet := v.Datagram(r)
	return packet[WalkExtensions(packet).FinalDst:][:16]
}

// TransportWhole is false if row r is TCP, UDP or ICMP, and its header is missing or at odds with the
// packet's length. TCP options may have been cut off by a capture.
func (v *Vector) TransportWhole(r Row) bool {
	present := v.End[r] - v.L4[r]
	switch length := present + v.Cut[r]; v.Proto[r] {
	case ProtoTCP:
		return present >= TCPLen && v.TCP(r).HeaderLen() >= TCPLen && v.TCP(r).HeaderLen() <= length
	case ProtoUDP:
		return v.UDP(r).Whole(present, length)
	case ICMPProto(v.Flags[r]):
		return present >= ICMPLen
	}
	return true
}

// Lengths of the fixed transport headers, and where each keeps its checksum.
const (
	UDPLen, UDPChecksum   = 8, 6
	TCPLen, TCPChecksum   = 20, 16
	ICMPLen, ICMPChecksum = 8, 2
)

// UDP views a UDP header, or the ports of any protocol that [HasPorts].
type UDP [UDPLen]byte

func (h *UDP) SrcPort() uint16 { return binary.BigEndian.Uint16(h[0:]) }
func (h *UDP) DstPort() uint16 { return binary.BigEndian.Uint16(h[2:]) }
func (h *UDP) Length() uint32  { return uint32(binary.BigEndian.Uint16(h[4:])) }

// Whole reports whether the header is all there, and fits a segment of the given length.
func (h *UDP) Whole(present, length uint32) bool {
	return present >= UDPLen && h.Length()-UDPLen <= length-UDPLen
}

// TCP flags.
const (
	FIN = 1 << iota
	SYN
	RST
	PSH
	ACK
	URG
)

// Offsets of the fields of a TCP header that are rewritten in passing.
const TCPSeq, TCPAck, TCPWindow = 4, 8, 14

// TCP views the fixed part of a TCP header.
type TCP [TCPLen]byte

func (h *TCP) SrcPort() uint16   { return binary.BigEndian.Uint16(h[0:]) }
func (h *TCP) DstPort() uint16   { return binary.BigEndian.Uint16(h[2:]) }
func (h *TCP) Seq() uint32       { return binary.BigEndian.Uint32(h[4:]) }
func (h *TCP) Ack() uint32       { return binary.BigEndian.Uint32(h[8:]) }
func (h *TCP) HeaderLen() uint32 { return uint32(h[12]>>4) * 4 }
func (h *TCP) Flags() uint8      { return h[13] }
func (h *TCP) Window() uint16    { return binary.BigEndian.Uint16(h[14:]) }

func (h *TCP) SetHeaderLen(n int) { h[12] = uint8(n / 4 << 4) }

// Span returns the sequence numbers that a segment of the given length, header included, takes up.
func (h *TCP) Span(length uint32) uint32 {
	return length - h.HeaderLen() + uint32(h.Flags()&FIN) + uint32(h.Flags()&SYN)/SYN
}

// Fill writes a header without options, window or checksum.
func (h *TCP) Fill(srcPort, dstPort uint16, seq, ack uint32, flags uint8) {
	*h = TCP{12: TCPLen / 4 << 4, 13: flags}
	binary.BigEndian.PutUint16(h[0:], srcPort)
	binary.BigEndian.PutUint16(h[2:], dstPort)
	binary.BigEndian.PutUint32(h[4:], seq)
	binary.BigEndian.PutUint32(h[8:], ack)
}

// ICMP and ICMPv6 message types.
const (
	ICMPEchoReply        = 0
	ICMPUnreachable      = 3
	ICMPSourceQuench     = 4
	ICMPRedirect         = 5
	ICMPEcho             = 8
	ICMPTimeExceeded     = 11
	ICMPParameterProblem = 12
	ICMPTimestamp        = 13
	ICMPTimestampReply   = 14

	ICMP6Unreachable      = 1
	ICMP6TooBig           = 2
	ICMP6TimeExceeded     = 3
	ICMP6ParameterProblem = 4
	ICMP6Echo             = 128
	ICMP6EchoReply        = 129
	ICMP6ListenerQuery    = 130
	ICMP6NeighborSolicit  = 135
	ICMP6NeighborAdvert   = 136
	ICMP6Redirect         = 137
	ICMP6ListenerReport2  = 143
)

// ICMP views an ICMP or ICMPv6 header.
type ICMP [ICMPLen]byte

func (h *ICMP) Type() uint8      { return h[0] }
func (h *ICMP) Code() uint8      { return h[1] }
func (h *ICMP) ID() uint16       { return binary.BigEndian.Uint16(h[4:]) }
func (h *ICMP) Sequence() uint16 { return binary.BigEndian.Uint16(h[6:]) }
func (h *ICMP) Rest() uint32     { return binary.BigEndian.Uint32(h[4:]) }
func (h *ICMP) SetType(t uint8)  { h[0] = t }

// Fill writes a header without its checksum.
func (h *ICMP) Fill(kind, code uint8, rest uint32) {
	*h = ICMP{kind, code}
	binary.BigEndian.PutUint32(h[4:], rest)
}

// IsError reports whether the message is about another packet, which it quotes.
func (h *ICMP) IsError(flags Flags) bool {
	if flags&Six != 0 {
		return h.Type() < ICMP6Echo
	}
	const errors = uint32(1)<<ICMPUnreachable | 1<<ICMPSourceQuench | 1<<ICMPRedirect |
		1<<ICMPTimeExceeded | 1<<ICMPParameterProblem
	return errors>>h.Type()&1 != 0
}

// Quote is the start of the packet that an ICMP error is about.
type Quote struct {
	Src, Dst  []byte
	Proto     uint8
	Transport *[8]byte
}

// Quote parses the packet quoted by the ICMP error in row r. The quote's own length field is
// ignored, since a quote is cut short on purpose.
func (v *Vector) Quote(r Row) (q Quote, ok bool) {
	message := v.Segment(r)
	packet := message[min(ICMPLen, len(message)):]
	var l4 uint32
	if v.Flags[r]&Six != 0 {
		if len(packet) < IP6Len {
			return q, false
		}
		h, e := (*IP6)(packet), WalkExtensions(packet)
		q, l4 = Quote{Src: h.Src()[:], Dst: h.Dst()[:], Proto: e.Proto}, e.L4
		ok = h.Version() == 6 && e.Flags&NoTransport == 0
	} else {
		if len(packet) < IP4Len {
			return q, false
		}
		h := (*IP4)(packet)
		q, l4 = Quote{Src: h.Src()[:], Dst: h.Dst()[:], Proto: h.Proto()}, h.HeaderLen()
		ok = h.Version() == 4 && l4 >= IP4Len && h.FragmentFlags()&NoTransport == 0
	}
	if !ok || int(l4)+8 > len(packet) {
		return q, false
	}
	q.Transport = (*[8]byte)(packet[l4:])
	return q, true
}
