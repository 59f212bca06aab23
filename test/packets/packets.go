// Package packets builds frames and captures with gopacket, for the tests and the demo. None of
// weft's own code has a hand in them.
package packets

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
)

// IP describes a packet's Ethernet and IP headers.
type IP struct {
	Src, Dst       netip.AddrPort
	TTL            uint8 // 64 if zero
	DontFragment   bool
	Options        []layers.IPv4Option
	SrcMAC, DstMAC net.HardwareAddr // some host's, and 02:00:00:00:00:01, if nil
}

// Between describes packets from one address to another. Each may have a port.
func Between(src, dst string) IP { return IP{Src: parse(src), Dst: parse(dst)} }

func parse(text string) netip.AddrPort {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(addr, 0)
	}
	return netip.MustParseAddrPort(text)
}

// Reversed describes the packets that come back.
func (p IP) Reversed() IP { return IP{Src: p.Dst, Dst: p.Src} }

// WithTTL returns p with another TTL.
func (p IP) WithTTL(ttl uint8) IP {
	p.TTL = ttl
	return p
}

// Six reports whether the packets are IPv6.
func (p IP) Six() bool { return p.Src.Addr().Is6() }

// Serialize joins layers into a frame, with their lengths and checksums.
func Serialize(all ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, all...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

// Frame returns a frame of any protocol.
func (p IP) Frame(proto layers.IPProtocol, inner ...gopacket.SerializableLayer) []byte {
	ethernet := &layers.Ethernet{SrcMAC: p.SrcMAC, DstMAC: p.DstMAC, EthernetType: layers.EthernetTypeIPv4}
	if p.SrcMAC == nil {
		ethernet.SrcMAC = net.HardwareAddr{2, 0, 0, 0, 0, 0x99}
	}
	if p.DstMAC == nil {
		ethernet.DstMAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	}
	src, dst, ttl := p.Src.Addr().AsSlice(), p.Dst.Addr().AsSlice(), cmp.Or(p.TTL, 64)
	four := &layers.IPv4{Version: 4, Id: 7, TTL: ttl, Protocol: proto, SrcIP: src, DstIP: dst, Options: p.Options}
	if p.DontFragment {
		four.Flags = layers.IPv4DontFragment
	}
	var network interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = four
	if p.Six() {
		ethernet.EthernetType = layers.EthernetTypeIPv6
		network = &layers.IPv6{Version: 6, HopLimit: ttl, NextHeader: proto, SrcIP: src, DstIP: dst}
	}
	for _, layer := range inner {
		if summed, ok := layer.(interface {
			SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
		}); ok {
			_ = summed.SetNetworkLayerForChecksum(network) // it is IPv4 or IPv6
		}
	}
	return Serialize(append([]gopacket.SerializableLayer{ethernet, network}, inner...)...)
}

// UDP returns a datagram.
func (p IP) UDP(payload []byte) []byte {
	return p.Frame(layers.IPProtocolUDP,
		&layers.UDP{SrcPort: layers.UDPPort(p.Src.Port()), DstPort: layers.UDPPort(p.Dst.Port())}, gopacket.Payload(payload))
}

// Segment describes a TCP segment.
type Segment struct {
	Flags    string // of S, A, F, R, P, U, E and C
	Seq, Ack uint32
	Window   uint16
	Data     int
	Options  []layers.TCPOption
}

// TCP returns a segment.
func (p IP) TCP(s Segment) []byte {
	has := func(flag rune) bool { return bytes.ContainsRune([]byte(s.Flags), flag) }
	return p.Frame(layers.IPProtocolTCP, &layers.TCP{
		SrcPort: layers.TCPPort(p.Src.Port()), DstPort: layers.TCPPort(p.Dst.Port()), Seq: s.Seq, Ack: s.Ack, Window: s.Window,
		SYN: has('S'), ACK: has('A'), FIN: has('F'), RST: has('R'), PSH: has('P'), URG: has('U'), ECE: has('E'), CWR: has('C'),
		Options: s.Options,
	}, gopacket.Payload(make([]byte, s.Data)))
}

// ICMP returns a message whose type and code are given for each IP version. The body starts with
// the second word of the header.
func (p IP) ICMP(four layers.ICMPv4TypeCode, six layers.ICMPv6TypeCode, body []byte) []byte {
	if p.Six() {
		return p.Frame(layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: six}, gopacket.Payload(body))
	}
	header := &layers.ICMPv4{TypeCode: four, Id: uint16(body[0])<<8 | uint16(body[1]), Seq: uint16(body[2])<<8 | uint16(body[3])}
	return p.Frame(layers.IPProtocolICMPv4, header, gopacket.Payload(body[4:]))
}

// Echo returns an echo request.
func (p IP) Echo(id uint8) []byte { return p.ICMP(8<<8, 128<<8, []byte{0, id, 0, 1, 'h', 'i'}) }

// EchoReply returns an echo reply.
func (p IP) EchoReply(id uint8) []byte { return p.ICMP(0, 129<<8, []byte{0, id, 0, 1, 'h', 'i'}) }

// Unreachable returns an error that quotes a frame's IP header and 8 bytes more.
func (p IP) Unreachable(about []byte) []byte {
	quote := about[14:][:20+8]
	if p.Six() {
		quote = about[14:][:40+8]
	}
	return p.ICMP(3<<8|3, 1<<8|4, append(make([]byte, 4), quote...))
}

// Timed is a frame in a capture.
type Timed struct {
	At    time.Time
	Frame []byte
}

// Capture returns a pcap file.
func Capture(frames ...Timed) []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	_ = w.WriteFileHeader(256<<10, layers.LinkTypeEthernet) // a buffer takes anything
	for _, f := range frames {
		_ = w.WritePacket(gopacket.CaptureInfo{Timestamp: f.At, CaptureLength: len(f.Frame), Length: len(f.Frame)}, f.Frame)
	}
	return file.Bytes()
}

// Spaced dates frames a millisecond apart.
func Spaced(frames ...[]byte) (timed []Timed) {
	for i, frame := range frames {
		timed = append(timed, Timed{time.Unix(1_700_000_000, 0).Add(time.Duration(i) * time.Millisecond), frame})
	}
	return timed
}
