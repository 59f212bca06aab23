package reassembly

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/vector"
)

// maxLength is the most that the length field of either version can say.
const maxLength = 65535

// fragment is a row, taken apart.
type fragment struct {
	key
	headers  []byte // from the start of the frame to the data
	data     []byte // as captured
	from, to int
	more     bool
	whole    bool // it may not be divided
	counted  int  // the bytes of headers that the length field includes
}

func (f *fragment) parse(b *dataplane.Batch, r dataplane.Row) {
	*f = fragment{key: key{in: b.In[r], vrf: b.VRF[r], six: uint8(b.Flags[r] & vector.Six)}}
	src, dst := b.AddressBytes(r)
	copy(f.src[:], src)
	copy(f.dst[:], dst)
	start := b.L4[r]
	if f.six == 0 {
		h := b.IP4(r)
		word := h.FragmentWord()
		f.id, f.proto, f.counted = uint32(binary.BigEndian.Uint16(h[vector.IP4ID:])), h.Proto(), int(h.HeaderLen())
		f.from, f.more, f.whole = 8*int(word&vector.FragmentOffset), word&vector.MoreFragments != 0, word&vector.DontFragment != 0
	} else {
		at := vector.WalkExtensions(b.Datagram(r)).FragmentAt
		h := b.Datagram(r)[at:]
		word := binary.BigEndian.Uint16(h[2:])
		start, f.id, f.counted = b.L3[r]+at+8, binary.BigEndian.Uint32(h[4:]), int(at)-vector.IP6Len
		f.from, f.more = int(word&^7), word&1 != 0
	}
	f.headers, f.data = b.Bytes(b.Start[r], start), b.Bytes(start, b.End[r])
	f.to = f.from + len(f.data) + int(b.Cut[r])
}

// sound applies RFC 791 §3.2 and RFC 8200 §4.5.
func (f *fragment) sound() bool {
	return f.to > f.from && (!f.more || f.to%8 == 0) && f.counted+f.to <= maxLength
}

// headersSplit reports whether row r is a first fragment of IPv6 that lacks some header (RFC 7112).
func headersSplit(b *dataplane.Batch, r dataplane.Row, f *fragment) bool {
	least := uint32(0)
	if b.Proto[r] == vector.ProtoTCP {
		least = vector.TCPLen
	} else if vector.HasPorts(b.Proto[r]) || b.Proto[r] == vector.ProtoICMP6 {
		least = 8
	}
	return f.six != 0 && f.from == 0 && (b.Flags[r]&vector.NoTransport != 0 || b.End[r]+b.Cut[r]-b.L4[r] < least)
}

// ECN codepoints, which are in the second byte of either header.
const notECN, congested = 0, 3

func ecnShift(six uint8) uint8 { return 4 * six }

// finish makes row r, which has the first fragment's headers and all the data, a whole packet. One
// of IPv6 keeps its fragment header, as that of an atomic fragment, so that it can be cut again
// under the same identifier. It reports whether the packet is sound.
func finish(b *dataplane.Batch, r dataplane.Row, d *datagram) bool {
	b.Flags[r] = b.Flags[r]&^(vector.Fragment|vector.NoTransport) | vector.Reassembled
	b.Piece[r] = uint16(min(d.longest, maxLength))
	length, data := int(b.IPLength(r)), b.Start[r]+uint32(d.headersLen)
	if d.marks&(1<<congested) != 0 { // a mark on any fragment must not be lost (RFC 3168 §5.3)
		if d.marks&(1<<notECN) != 0 {
			return false
		}
		b.Datagram(r)[1] |= congested << ecnShift(d.six)
	}
	if d.six == 0 {
		h := b.IP4(r)
		h.SetLength(length)
		if h.SetFragmentWord(0); d.whole {
			h.SetFragmentWord(vector.DontFragment)
		}
		vector.SealIP4(b.Bytes(b.L3[r], data))
		b.L4[r] = data
		return length <= maxLength
	}
	clear(b.Bytes(data-6, data-4))
	b.IP6(r).SetPayloadLen(min(length-vector.IP6Len, maxLength))
	e := vector.WalkExtensions(b.Datagram(r))
	b.L4[r], b.Proto[r] = b.L3[r]+e.L4, e.Proto
	headers := int(data - b.L3[r])
	return e.Flags == 0 && int(e.FragmentAt)+8 == headers && length-vector.IP6Len-8 <= maxLength && !d.inflates(headers)
}

// inflates reports whether cutting the datagram again would more than double it. That copies the
// headers of its first fragment, which a sender could make far longer than those of the others.
func (d *datagram) inflates(headers int) bool {
	pieces := d.end / ((d.longest - headers) &^ 7)
	return pieces*headers+d.end > 2*d.onWire
}
