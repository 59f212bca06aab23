package offload

import (
	"encoding/binary"
	"math"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// layer is an IP header and what follows it, by their offsets in a frame.
type layer struct {
	l3, l4 int
	proto  uint8
}

// outermost finds the IP header that follows the MACs and any tags.
func outermost(frame []byte) (layer, bool) {
	for at := vector.EthernetLen; at <= len(frame); at += vector.TagLen {
		switch binary.BigEndian.Uint16(frame[at-2:]) {
		case vector.TypeIP4, vector.TypeIP6:
			return layerAt(frame, at)
		case vector.TypeVLAN, vector.TypeQinQ:
		default:
			return layer{}, false
		}
	}
	return layer{}, false
}

func layerAt(frame []byte, at int) (l layer, ok bool) {
	switch packet := frame[at:]; {
	case len(packet) >= vector.IP4Len && packet[0]>>4 == 4:
		h := (*vector.IP4)(packet)
		l, ok = layer{at, at + int(h.HeaderLen()), h.Proto()}, h.HeaderLen() >= vector.IP4Len && h.FragmentFlags() == 0
	case len(packet) >= vector.IP6Len && packet[0]>>4 == 6:
		e := vector.WalkExtensions(packet)
		// A jumbogram's option (RFC 2675) would be wrong in every piece.
		jumbogram := len(packet) > vector.IP6Len+math.MaxUint16 && packet[6] == vector.ProtoHopByHop
		l, ok = layer{at, at + int(e.L4), e.Proto}, e.Flags == 0 && !jumbogram
	}
	return l, ok && l.l4+vector.UDPLen <= len(frame)
}

// tunnelled finds the IP header, inside a tunnel, that ends at an offset. Linux does not say where it
// starts, but only the true one also has the length of all that follows.
func tunnelled(frame []byte, outer layer, l4 int) (layer, bool) {
	for at := min(l4, len(frame)) - vector.IP4Len; at >= outer.l4; at-- {
		if l, ok := layerAt(frame, at); ok && l.l4 == l4 && l.length(frame) == len(frame)-at {
			return l, true
		}
	}
	return layer{}, false
}

func (l layer) six(frame []byte) bool { return frame[l.l3]>>4 == 6 }

func (l layer) length(frame []byte) int {
	if l.six(frame) {
		return vector.IP6Len + int((*vector.IP6)(frame[l.l3:]).PayloadLen())
	}
	return int((*vector.IP4)(frame[l.l3:]).Length())
}

// mend makes the layer's lengths and checksums those of a piece, which has so many before it.
func (l layer) mend(piece []byte, earlier int) {
	packet, segment := piece[l.l3:], piece[l.l4:]
	if l.six(piece) {
		(*vector.IP6)(packet).SetPayloadLen(len(packet) - vector.IP6Len)
	} else {
		(*vector.IP4)(packet).SetLength(len(packet))
		binary.BigEndian.PutUint16(packet[4:], binary.BigEndian.Uint16(packet[4:])+uint16(earlier))
		vector.SealIP4(piece[l.l3:l.l4])
	}
	const greHasChecksum, greChecksum = 0x80, 4
	switch l.proto {
	case vector.ProtoTCP:
		seal(l.pseudoHeader(piece), segment, vector.TCPChecksum)
	case vector.ProtoUDP:
		binary.BigEndian.PutUint16(segment[udpLength:], uint16(len(segment)))
		if segment[vector.UDPChecksum]|segment[vector.UDPChecksum+1] != 0 {
			seal(l.pseudoHeader(piece), segment, vector.UDPChecksum)
		}
	case unix.IPPROTO_GRE:
		if segment[0]&greHasChecksum != 0 {
			seal(0, segment, greChecksum)
		}
	}
}

func (l layer) pseudoHeader(piece []byte) vector.Sum {
	packet := piece[l.l3:]
	if l.six(piece) && l.l4 > l.l3+vector.IP6Len { // it has the final destination (RFC 8200 §8.1)
		final := *(*vector.IP6)(packet)
		copy(final.Dst()[:], packet[vector.WalkExtensions(packet).FinalDst:])
		packet = final[:]
	}
	return vector.PseudoHeader(packet, l.proto, len(piece)-l.l4)
}
