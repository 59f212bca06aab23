package bench

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"weft/vector"
)

func mac(last byte) vector.MAC { return vector.MAC{2, 0, 0, 0, 0, last} }

// The last bytes of the MACs in base.
const lanMAC, wanMAC, hostMAC, gatewayMAC = 1, 2, 3, 4

// frame is a packet of the least size: 60 bytes for IPv4, and 62 or 74 for IPv6.
type frame struct {
	bytes   [78]byte
	length  uint8
	fromWan bool
}

func (f *frame) whole() []byte { return f.bytes[:f.length] }

func (f *frame) ethernet() *vector.Ethernet { return (*vector.Ethernet)(f.bytes[:]) }

// packetKind is what a frame carries.
type packetKind uint8

const (
	udp  packetKind = iota
	icmp            // an echo request
	tcp             // a segment of an established connection
	syn
	synAck
)

func newFrame(kind packetKind, src, dst netip.AddrPort) (f frame) {
	const ttl, leastIP4 = 64, 46
	flags, headerLen, etherType := vector.Flags(0), vector.IP4Len, uint16(vector.TypeIP4)
	if dst.Addr().Is6() {
		flags, headerLen, etherType = vector.Six, vector.IP6Len, vector.TypeIP6
	}
	proto, length, sumAt := uint8(vector.ProtoTCP), vector.TCPLen, vector.TCPChecksum
	switch kind {
	case udp:
		proto, length, sumAt = vector.ProtoUDP, vector.UDPLen, vector.UDPChecksum
	case icmp:
		proto, length, sumAt = vector.ICMPProto(flags), vector.ICMPLen, vector.ICMPChecksum
	}
	if kind < syn {
		length = max(length, leastIP4-headerLen)
	}
	f.length, f.fromWan = uint8(vector.EthernetLen+headerLen+length), kind == synAck
	if f.ethernet().Fill(mac(lanMAC), mac(hostMAC), etherType); f.fromWan {
		f.ethernet().Fill(mac(wanMAC), mac(gatewayMAC), etherType)
	}
	packet := f.whole()[vector.EthernetLen:]
	segment := packet[headerLen:]
	if dst.Addr().Is6() {
		(*vector.IP6)(packet).Fill(src.Addr(), dst.Addr(), proto, ttl, length)
	} else {
		(*vector.IP4)(packet).Fill(src.Addr(), dst.Addr(), proto, ttl, 0, length)
	}
	fillTransport(segment, kind, flags, src.Port(), dst.Port())
	vector.PseudoHeader(packet, proto, length).Seal(segment, sumAt)
	if sum := segment[sumAt:]; kind == udp && sum[0]|sum[1] == 0 { // that would mean none
		sum[0], sum[1] = 0xff, 0xff
	}
	return f
}

func fillTransport(segment []byte, kind packetKind, flags vector.Flags, src, dst uint16) {
	switch kind {
	case udp:
		binary.BigEndian.PutUint32(segment, uint32(src)<<16|uint32(dst))
		binary.BigEndian.PutUint16(segment[4:], uint16(len(segment)))
		return
	case icmp:
		(*vector.ICMP)(segment).Fill([...]uint8{vector.ICMPEcho, vector.ICMP6Echo}[flags], 0, uint32(src)<<16)
		return
	case syn:
		(*vector.TCP)(segment).Fill(src, dst, 0, 0, vector.SYN)
	case synAck:
		(*vector.TCP)(segment).Fill(src, dst, 0, 1, vector.SYN|vector.ACK)
	case tcp:
		(*vector.TCP)(segment).Fill(src, dst, 1, 1, vector.ACK)
	}
	binary.BigEndian.PutUint16(segment[vector.TCPWindow:], 0xffff)
}

// replyTo returns the answer to a UDP datagram of IPv4 that has left by wan.
func replyTo(sent []byte) frame {
	h, ports := (*vector.IP4)(sent[vector.EthernetLen:]), (*vector.UDP)(sent[vector.EthernetLen+vector.IP4Len:])
	f := newFrame(udp, netip.AddrPortFrom(netip.AddrFrom4(*h.Dst()), ports.DstPort()), netip.AddrPortFrom(netip.AddrFrom4(*h.Src()), ports.SrcPort()))
	f.ethernet().Fill(mac(wanMAC), mac(gatewayMAC), vector.TypeIP4)
	f.fromWan = true
	return f
}

// forwarded reports whether out is what a router, or a NAT, makes of the frame.
func (f *frame) forwarded(out []byte, translated bool) bool {
	in, h, next, own := f.whole(), (*vector.Ethernet)(out), mac(gatewayMAC), mac(wanMAC)
	if f.fromWan {
		next, own = mac(hostMAC), mac(lanMAC)
	}
	if len(in) != len(out) || *h.Dst() != next || *h.Src() != own || h.Type() != (*vector.Ethernet)(in).Type() {
		return false
	}
	in, out = in[vector.EthernetLen:], out[vector.EthernetLen:]
	switch {
	case h.Type() == vector.TypeIP6:
		return bytes.Equal(in[:7], out[:7]) && out[7] == in[7]-1 && bytes.Equal(in[8:], out[8:])
	case !bytes.Equal(in[:8], out[:8]) || out[8] != in[8]-1 || out[9] != in[9] || !(*vector.IP4)(out).Sum().Valid():
		return false
	case !translated:
		return bytes.Equal(in[12:], out[12:])
	}
	changed, kept, network := vector.Source, vector.Destination, poolNetwork
	if f.fromWan {
		changed, kept, network = kept, changed, hostNetwork
	}
	before, after, segment := (*vector.IP4)(in), (*vector.IP4)(out), out[vector.IP4Len:]
	return after.Address(changed)>>16 == network>>16 && after.Address(kept) == before.Address(kept) &&
		vector.Port((*[8]byte)(segment), out[9], kept) == vector.Port((*[8]byte)(in[vector.IP4Len:]), in[9], kept) &&
		vector.PseudoHeader(out, out[9], len(segment)).Add(segment).Valid()
}
