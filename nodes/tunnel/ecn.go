package tunnel

import (
	"encoding/binary"

	"weft/vector"
)

// The values of the ECN field (RFC 3168 §5).
const (
	notCapable = iota
	capable1
	capable0
	congested
)

// carried returns the IP packet in a frame, behind any VLAN tags, or nil if there is none.
func carried(frame []byte) []byte {
	for at := vector.EthernetLen; at+vector.IP4Len <= len(frame); at += 4 {
		packet := frame[at:]
		switch kind := binary.BigEndian.Uint16(frame[at-2:]); {
		case kind == vector.TypeIP4 && packet[0]>>4 == 4, kind == vector.TypeIP6 && packet[0]>>4 == 6:
			return packet
		case kind != vector.TypeVLAN && kind != vector.TypeQinQ:
			return nil
		}
	}
	return nil
}

// trafficClass returns the DSCP and the ECN field of a packet, which may be nil.
func trafficClass(packet []byte) uint8 {
	if len(packet) < 2 {
		return 0
	} else if packet[0]>>4 == 4 {
		return packet[1]
	}
	return packet[0]<<4 | packet[1]>>4
}

// passOnMark gives a frame the ECN mark that its outer header has picked up (RFC 6040 §4.2). It is
// false if the frame must be dropped, that being the only sign of congestion that its sender knows.
func passOnMark(frame []byte, outer uint8) bool {
	packet := carried(frame)
	inner := trafficClass(packet) & congested
	switch {
	case inner == notCapable:
		return outer != congested
	case outer != congested && (outer != capable1 || inner != capable0):
	case packet[0]>>4 == 6:
		packet[1] = packet[1]&^(congested<<4) | outer<<4
	default: // the checksum is mended, and not made anew, so that a wrong one stays wrong
		le := binary.LittleEndian
		sum := vector.Sum(^le.Uint16(packet[vector.IP4Checksum:])) + vector.Sum(^le.Uint16(packet))
		packet[1] = packet[1]&^congested | outer
		le.PutUint16(packet[vector.IP4Checksum:], ^(sum + vector.Sum(le.Uint16(packet))).Fold())
	}
	return true
}
