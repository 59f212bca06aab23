package vector

import (
	"encoding/binary"
	"net/netip"
)

// IP6Len is the length of the fixed IPv6 header.
const IP6Len = 40

// maxExtensions bounds the walk over extension headers. RFC 8200 §4.1 orders at most seven.
const maxExtensions = 16

// IP6 views the fixed IPv6 header.
type IP6 [IP6Len]byte

func (h *IP6) Version() uint8     { return h[0] >> 4 }
func (h *IP6) PayloadLen() uint32 { return uint32(binary.BigEndian.Uint16(h[4:])) }
func (h *IP6) NextHeader() uint8  { return h[6] }
func (h *IP6) HopLimit() uint8    { return h[7] }
func (h *IP6) Src() *[16]byte     { return (*[16]byte)(h[8:]) }
func (h *IP6) Dst() *[16]byte     { return (*[16]byte)(h[24:]) }
func (h *IP6) DecrementHopLimit() { h[7]-- }

func (h *IP6) SetPayloadLen(n int) { binary.BigEndian.PutUint16(h[4:], uint16(n)) }

// Fill writes the whole header for a payload of the given length.
func (h *IP6) Fill(src, dst netip.Addr, proto, hopLimit uint8, payload int) {
	*h = IP6{0: 6 << 4, 6: proto, 7: hopLimit}
	h.SetPayloadLen(payload)
	*h.Src(), *h.Dst() = src.As16(), dst.As16()
}

// IsExtension reports whether a next-header value names an extension header that can be skipped.
// Any other value, known or not, is the packet's protocol.
func IsExtension(next uint8) bool {
	const set = uint64(1)<<ProtoHopByHop | 1<<ProtoRouting | 1<<ProtoFragment | 1<<ProtoAH | 1<<ProtoDestination
	return set>>next&1 != 0
}

// Extensions is what a walk over an IPv6 packet's extension headers finds.
type Extensions struct {
	L4         uint32 // offset of whatever follows them, within the packet
	FinalDst   uint32 // offset of the destination address, or of the last one that a routing header names
	ProtoAt    uint32 // offset of the byte that Proto was read from
	FragmentAt uint32 // offset of the last fragment header, or 0
	Proto      uint8
	Flags      Flags // [Fragment] and [NoTransport]
}

// WalkExtensions follows the extension headers of a packet of at least [IP6Len] bytes.
func WalkExtensions(packet []byte) Extensions {
	e := Extensions{L4: IP6Len, FinalDst: 24, ProtoAt: 6, Proto: packet[6]}
	for count := 0; IsExtension(e.Proto) && e.Flags&NoTransport == 0; count++ {
		header := packet[e.L4:]
		length := extensionLen(e.Proto, header)
		if length > len(header) || count == maxExtensions || e.Proto == ProtoHopByHop && count > 0 {
			e.Flags |= NoTransport
			break
		}
		switch e.Proto {
		case ProtoFragment:
			e.FragmentAt = e.L4
			// An atomic fragment, with neither offset nor successor, is a whole packet (RFC 6946).
			if word := binary.BigEndian.Uint16(header[2:]); word>>3 != 0 {
				e.Flags |= Fragment | NoTransport
			} else if word&1 != 0 {
				e.Flags |= Fragment
			}
		case ProtoRouting:
			if at := finalSegment(header[:length]); at > 0 {
				e.FinalDst = e.L4 + uint32(at)
			}
		}
		e.Proto, e.ProtoAt = header[0], e.L4
		e.L4 += uint32(length)
	}
	return e
}

func extensionLen(kind uint8, header []byte) int {
	switch {
	case len(header) < 8 || kind == ProtoFragment:
		return 8
	case kind == ProtoAH:
		return (int(header[1]) + 2) * 4
	}
	return (int(header[1]) + 1) * 8
}

// finalSegment returns where a routing header keeps the address that the packet ends at, or 0.
func finalSegment(header []byte) int {
	const sourceRoute, mobility, segmentRouting = 0, 2, 4
	if segmentsLeft := header[3]; segmentsLeft == 0 || len(header) < 24 {
		return 0
	}
	switch header[2] {
	case sourceRoute, mobility:
		return len(header) - 16
	case segmentRouting: // lists its segments last to first (RFC 8754 §2)
		return 8
	}
	return 0
}
