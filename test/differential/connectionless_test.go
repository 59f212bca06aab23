package differential

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

const experimental layers.IPProtocol = 253

// connectionless mixes UDP, ICMP and a protocol without ports, over so few ports and identifiers
// that some packets find a flow and some do not.
func (a *author) connectionless() {
	for range 5 + a.IntN(40) {
		from := a.anySide()
		switch n := a.IntN(100); {
		case n < 35:
			a.add(a.udp(from))
		case n < 40:
			a.add(packet{from: from, kind: datagram, frame: a.from(from).Frame(experimental, gopacket.Payload(packets.Pattern(30)))})
		case n < 75 || len(a.packets) == 0:
			a.add(a.icmp(from))
		default:
			a.errorAbout(pick(a, a.packets...))
		}
	}
}

func (a *author) udp(from side) packet {
	e := a.ends
	e.Src = netip.AddrPortFrom(e.Src.Addr(), e.Src.Port()+uint16(a.IntN(3)))
	p := packet{from: from, kind: datagram, frame: e.from(from).UDP(packets.Pattern(a.IntN(100)))}
	switch n := a.IntN(100); {
	case n < 1:
		return p.corrupted()
	case n < 8: // a length that is less than the header, or more than the packet
		p.frame = packets.Patched(p.frame, headerLength(p.frame)+4, 0, pick[byte](a, 7, 200))
	}
	return p
}

// message returns an ICMP message, whose type is given for each IP version.
func (e ends) message(from side, k kind, four, six, code, id uint8) packet {
	body := append([]byte{0, id, 0, 1}, make([]byte, 12)...)
	frame := e.from(from).ICMP(layers.CreateICMPv4TypeCode(four, code), layers.CreateICMPv6TypeCode(six, code), body)
	return packet{from: from, kind: k, frame: frame}
}

func (a *author) icmp(from side) packet {
	id := uint8(a.IntN(3))
	switch n := a.IntN(200); {
	case n < 1:
		return a.message(from, oldQuery, pick[uint8](a, 15, 17), 139, 0, id)
	case n < 2:
		return a.message(from, codedAnswer, 0, 129, 1, id)
	case n < 3:
		return a.message(from, query, 8, 128, 0, id).corrupted()
	case n < 15:
		return a.message(from, otherICMP, pick[uint8](a, 9, 16, 42, 200), pick[uint8](a, 140, 160, 200), 0, id)
	case n < 30: // timestamps, with identifiers of their own
		return a.message(from, query, pick[uint8](a, 13, 14), pick[uint8](a, 128, 129), 0, 10+id)
	case n < 110:
		return a.message(from, query, 8, 128, 0, id)
	}
	return a.message(from, query, 0, 129, 0, id)
}

// errorAbout adds an ICMP error, from the far end or a router on the way. Some are not about
// the packet after all, or not addressed to its source.
func (a *author) errorAbout(about packet) {
	if about.kind == codedAnswer {
		return
	}
	from, header := about.from.other(), headerLength(about.frame)
	outer := a.from(from)
	quote := bytes.Clone(about.frame[14:min(len(about.frame), 14+header+pick(a, 8, 8, 20, 200))])
	if a.chance(50) {
		outer.Src = netip.AddrPortFrom(outer.Src.Addr().Prev(), 0)
	}
	switch n := a.IntN(100); {
	case n < 10:
		quote[header+map[bool]int{true: 1, false: 5}[about.kind == tcp || about.kind == datagram]] ^= 0x40 // a port or identifier
	case n < 20 && from == client:
		outer.Dst = netip.AddrPortFrom(outer.Dst.Addr().Next(), 0)
	case n < 25:
		quote = quote[:pick(a, 8, header-1)]
	}
	frame := outer.ICMP(pick[layers.ICMPv4TypeCode](a, 3<<8|1, 3<<8|3, 3<<8|4, 4<<8, 11<<8, 12<<8),
		pick[layers.ICMPv6TypeCode](a, 1<<8|4, 2<<8, 3<<8, 4<<8|1, 100<<8), slices.Concat([]byte{0, 0, 5, 0}, quote))
	p := packet{from: from, kind: icmpError, frame: frame}
	if a.chance(5) {
		p = p.corrupted()
	}
	a.add(p)
}
