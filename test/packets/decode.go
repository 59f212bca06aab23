package packets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Packet is a decoded IP packet of either version.
type Packet struct {
	SrcMAC, DstMAC string
	Src, Dst       netip.Addr
	TTL            uint8
	Proto          layers.IPProtocol
	Options        []layers.IPv4Option
	// Datagram is the whole IP packet, Payload what follows its headers, and Padding the rest of the frame.
	Datagram, Payload, Padding []byte
	// ID, Offset (in bytes) and More place a fragment.
	ID     uint32
	Offset int
	More   bool
}

// Decode takes a frame apart. It fails if a length or a checksum is wrong.
func Decode(frame []byte) (Packet, error) {
	var ethernet layers.Ethernet
	if err := ethernet.DecodeFromBytes(frame, gopacket.NilDecodeFeedback); err != nil {
		return Packet{}, err
	}
	p := Packet{SrcMAC: ethernet.SrcMAC.String(), DstMAC: ethernet.DstMAC.String()}
	err := fmt.Errorf("the frame is %v, not IP", ethernet.EthernetType)
	switch ethernet.EthernetType {
	case layers.EthernetTypeIPv4:
		err = p.decode4(ethernet.Payload)
	case layers.EthernetTypeIPv6:
		err = p.decode6(ethernet.Payload)
	default:
	}
	if err != nil || p.More || p.Offset > 0 {
		return p, err
	}
	return p, p.verify()
}

func (p *Packet) decode4(data []byte) error {
	var h layers.IPv4
	if err := h.DecodeFromBytes(data, gopacket.NilDecodeFeedback); err != nil {
		return err
	}
	if h.Version != 4 || int(h.Length) > len(data) || Checksum(h.Contents) != 0 {
		return fmt.Errorf("bad IPv4 header % x", h.Contents)
	}
	p.Src, p.Dst = netip.AddrFrom4([4]byte(h.SrcIP)), netip.AddrFrom4([4]byte(h.DstIP))
	p.TTL, p.Proto, p.Options = h.TTL, h.Protocol, h.Options
	p.Datagram, p.Payload, p.Padding = data[:h.Length], h.Payload, data[h.Length:]
	p.ID, p.Offset, p.More = uint32(h.Id), 8*int(h.FragOffset), h.Flags&layers.IPv4MoreFragments != 0
	return nil
}

func (p *Packet) decode6(data []byte) error {
	if len(data) < 40 || data[0]>>4 != 6 || 40+int(binary.BigEndian.Uint16(data[4:])) > len(data) {
		return errors.New("bad IPv6 header")
	}
	length := 40 + int(binary.BigEndian.Uint16(data[4:]))
	p.Src, p.Dst = netip.AddrFrom16([16]byte(data[8:])), netip.AddrFrom16([16]byte(data[24:]))
	p.TTL, p.Proto = data[7], layers.IPProtocol(data[6])
	p.Datagram, p.Payload, p.Padding = data[:length], data[40:length], data[length:]
	skipped := []layers.IPProtocol{
		layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Fragment, layers.IPProtocolIPv6Destination,
	}
	for p.Offset == 0 && slices.Contains(skipped, p.Proto) {
		h := p.Payload
		if len(h) < 8 || 8+8*int(h[1]) > len(h) {
			return errors.New("an extension header is cut short")
		}
		if p.Proto == layers.IPProtocolIPv6Fragment {
			p.ID, p.Offset, p.More = binary.BigEndian.Uint32(h[4:]), int(binary.BigEndian.Uint16(h[2:])&^7), h[3]&1 != 0
		}
		p.Proto, p.Payload = layers.IPProtocol(h[0]), h[8+8*int(h[1]):]
	}
	return nil
}

func (p *Packet) verify() error {
	var pseudo []byte
	switch p.Proto {
	case layers.IPProtocolICMPv4:
	case layers.IPProtocolTCP, layers.IPProtocolUDP, layers.IPProtocolICMPv6:
		pseudo = p.PseudoHeader()
	default:
		return nil
	}
	if len(p.Payload) < 8 {
		return fmt.Errorf("%d bytes are too few for %v", len(p.Payload), p.Proto)
	}
	omitted := p.Proto == layers.IPProtocolUDP && p.Src.Is4() && p.Payload[6]|p.Payload[7] == 0
	if !omitted && Checksum(slices.Concat(pseudo, p.Payload)) != 0 {
		return fmt.Errorf("bad %v checksum", p.Proto)
	}
	return nil
}

// PseudoHeader returns what a transport checksum covers of the IP header.
func (p *Packet) PseudoHeader() []byte {
	return slices.Concat(p.Src.AsSlice(), p.Dst.AsSlice(), []byte{0, byte(p.Proto), byte(len(p.Payload) >> 8), byte(len(p.Payload))})
}

// Checksum is that of RFC 1071. It is zero for data that holds its own.
func Checksum(data []byte) uint16 {
	sum := 0
	for i, b := range data {
		sum += int(b) << (8 * (1 - i%2))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}

// Reassemble joins fragments that are in order, and checks the result as [Decode] does. The headers
// are those of the first.
func Reassemble(fragments []Packet) (Packet, error) {
	if len(fragments) == 0 {
		return Packet{}, errors.New("there are no fragments")
	}
	whole := fragments[0]
	whole.Datagram, whole.Payload, whole.More = nil, nil, false
	for i, f := range fragments {
		if f.ID != whole.ID || f.Offset != len(whole.Payload) || f.More != (i < len(fragments)-1) {
			return whole, fmt.Errorf("fragment %d of %d has ID %d, offset %d and more %t", i+1, len(fragments), f.ID, f.Offset, f.More)
		}
		whole.Payload = append(whole.Payload, f.Payload...)
	}
	return whole, whole.verify()
}
