package tunnel

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/vector"
)

// What a tunnel carries may have been bridged, so that no column says where its headers are.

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

// FinishInner completes the TCP or UDP checksum of the frame at a position within row r, which a
// sender on this machine may have left to its device.
func FinishInner(b *dataplane.Batch, r dataplane.Row, frame uint32) {
	packet := carried(b.Bytes(frame, b.End[r]))
	if packet == nil || b.Cut[r] > 0 {
		return
	}
	outer := b.Get(r)
	l3, h := b.End[r]-uint32(len(packet)), (*vector.IP4)(packet)
	l4, end := l3+h.HeaderLen(), l3+h.Length()
	b.L3[r], b.Proto[r], b.Flags[r] = l3, h.Proto(), h.FragmentFlags()
	if h.Version() == 6 {
		if end = l3 + vector.IP6Len + b.IP6(r).PayloadLen(); end <= outer.End {
			e := vector.WalkExtensions(b.Bytes(l3, end))
			l4, b.Proto[r], b.Flags[r] = l3+e.L4, e.Proto, e.Flags|vector.Six
		}
	}
	if l4 >= l3+vector.IP4Len && l4 <= end && end <= outer.End {
		b.L4[r], b.End[r] = l4, end
		b.FinishChecksum(r)
	}
	b.Set(r, &outer)
}
