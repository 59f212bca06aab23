package police

import (
	"encoding/binary"

	"weft/vector"
)

// Marking is a frame's DSCP, or [Neighborly]. A frame that is not IP has DSCP 0.
type Marking uint8

// Neighborly marks ARP and neighbour discovery, without which a link soon carries nothing.
const Neighborly Marking = 64

// MarkingOf reads a frame's marking, behind any VLAN tags.
func MarkingOf(frame []byte) Marking {
	const (
		ip4, arp, ip6, dot1q, dot1ad = 0x0800, 0x0806, 0x86dd, 0x8100, 0x88a8
		solicitation, advertisement  = 135, 136
	)
	for at := vector.EthernetLen; at+2 <= len(frame); at += 4 {
		switch l3 := frame[at:]; binary.BigEndian.Uint16(frame[at-2:]) {
		case ip4:
			return Marking(l3[1] >> 2)
		case arp:
			return Neighborly
		case ip6:
			// A hop limit of 255 shows that it has not been routed (RFC 4861 §7.1).
			if len(l3) > vector.IP6Len && l3[6] == vector.ProtoICMP6 && l3[7] == 255 &&
				(l3[vector.IP6Len] == solicitation || l3[vector.IP6Len] == advertisement) {
				return Neighborly
			}
			return Marking(binary.BigEndian.Uint16(l3) >> 6 & 63)
		case dot1q, dot1ad:
		default:
			return 0
		}
	}
	return 0
}
