package vector

import (
	"encoding/binary"
	"net/netip"
)

// IP4Len is the length of an IPv4 header without options.
const IP4Len = 20

// LeastMTU is the length up to which no router fragments a packet (RFC 791).
const LeastMTU = 68

// Offsets of the destination address in the two headers.
const IP4Dst, IP6Dst = 16, 24

// Offsets of other fields of an IPv4 header.
const IP4ID, IP4Checksum = 4, 10

// Bits of [IP4.FragmentWord].
const (
	DontFragment   = 0x4000
	MoreFragments  = 0x2000
	FragmentOffset = 0x1fff // in units of 8 bytes
)

// IP4 views the fixed part of an IPv4 header.
type IP4 [IP4Len]byte

func (h *IP4) Version() uint8       { return h[0] >> 4 }
func (h *IP4) HeaderLen() uint32    { return uint32(h[0]&15) * 4 }
func (h *IP4) Length() uint32       { return uint32(binary.BigEndian.Uint16(h[2:])) }
func (h *IP4) FragmentWord() uint16 { return binary.BigEndian.Uint16(h[6:]) }
func (h *IP4) TTL() uint8           { return h[8] }
func (h *IP4) Proto() uint8         { return h[9] }
func (h *IP4) Src() *[4]byte        { return (*[4]byte)(h[12:]) }
func (h *IP4) Dst() *[4]byte        { return (*[4]byte)(h[16:]) }

func (h *IP4) SetHeaderLen(n int)       { h[0] = 4<<4 | uint8(n/4) }
func (h *IP4) SetLength(n int)          { binary.BigEndian.PutUint16(h[2:], uint16(n)) }
func (h *IP4) SetFragmentWord(w uint16) { binary.BigEndian.PutUint16(h[6:], w) }

// Plain reports whether the header is of version 4 and has no options.
func (h *IP4) Plain() bool { return h[0] == 4<<4|IP4Len/4 }

// Sum adds up the fixed part of the header.
func (h *IP4) Sum() Sum {
	le := binary.LittleEndian
	return Sum(le.Uint32(h[0:])) + Sum(le.Uint32(h[4:])) + Sum(le.Uint32(h[8:])) +
		Sum(le.Uint32(h[12:])) + Sum(le.Uint32(h[16:]))
}

// DecrementTTL lowers the TTL by one and mends the checksum, which never comes out as 0xffff (RFC 1624).
func (h *IP4) DecrementTTL() {
	const checksumOne = 1 << 16
	word := binary.LittleEndian.Uint32(h[8:]) // TTL, protocol and checksum
	if word >= 0xfffe*checksumOne {
		word += checksumOne
	}
	binary.LittleEndian.PutUint32(h[8:], word+checksumOne-1)
}

// SealIP4 fills in the checksum of a whole header, options included.
func SealIP4(header []byte) { Sum(0).Seal(header, IP4Checksum) }

// Fill writes a whole header for a payload of the given length.
func (h *IP4) Fill(src, dst netip.Addr, proto, ttl uint8, id uint16, payload int) {
	*h = IP4{8: ttl, 9: proto}
	h.SetHeaderLen(IP4Len)
	h.SetLength(IP4Len + payload)
	binary.BigEndian.PutUint16(h[4:], id)
	*h.Src(), *h.Dst() = src.As4(), dst.As4()
	SealIP4(h[:])
}

// FragmentFlags returns [Fragment] and [NoTransport] as they apply to the packet.
func (h *IP4) FragmentFlags() Flags {
	switch word := h.FragmentWord(); {
	case word&(MoreFragments|FragmentOffset) == 0:
		return 0
	case word&FragmentOffset == 0:
		return Fragment
	}
	return Fragment | NoTransport
}

// NextIP4Option splits the first option off a list, skipping padding. It returns an empty option at
// the end of the list, and false if the list is malformed.
func NextIP4Option(options []byte) (option, rest []byte, ok bool) {
	const end, pad = 0, 1
	for len(options) > 0 && options[0] == pad {
		options = options[1:]
	}
	if len(options) == 0 || options[0] == end {
		return nil, nil, true
	}
	if len(options) < 2 || options[1] < 2 || int(options[1]) > len(options) {
		return nil, nil, false
	}
	return options[:options[1]], options[options[1]:], true
}
