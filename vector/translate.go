package vector

import "encoding/binary"

// Change is what replacing fields adds to a checksum (RFC 1624). Changes add with +.
type Change uint64

// Replace16 stores a field that starts at an even offset in what its checksum covers.
func Replace16(field []byte, value uint16) Change {
	old := binary.BigEndian.Uint16(field)
	binary.BigEndian.PutUint16(field, value)
	return Change(^old) + Change(value)
}

// Replace32 is like [Replace16].
func Replace32(field []byte, value uint32) Change {
	old := binary.BigEndian.Uint32(field)
	binary.BigEndian.PutUint32(field, value)
	return Change(^old) + Change(value)
}

// Overwrite copies data over the bytes of covered from an offset, which may be odd. Covered starts at
// an even offset in what its checksum covers.
func Overwrite(covered []byte, offset int, data []byte) (c Change) {
	for i, b := range data {
		shift := 8 * (^(offset + i) & 1)
		c += Change(^(uint16(covered[offset+i]) << shift)) + Change(b)<<shift
		covered[offset+i] = b
	}
	return c
}

// Mend applies the change to a checksum, and returns what that in turn changes. A checksum that
// was wrong stays wrong.
func (c Change) Mend(checksum []byte) Change {
	return Replace16(checksum, ^(Sum(^binary.BigEndian.Uint16(checksum)) + Sum(c)).Fold())
}

// mendNonzero is for checksums that must not come out as zero.
func (c Change) mendNonzero(checksum []byte) Change {
	if c = c.Mend(checksum); binary.BigEndian.Uint16(checksum) == 0 {
		c += Replace16(checksum, 0xffff)
	}
	return c
}

// sideBit marks, in the Before column, that it is the destination which was translated.
const sideBit = 48

// Translate replaces one endpoint of the whole IPv4 packet in row r, and mends its checksums. In an
// ICMP error it is the quoted packet's other side that has the endpoint; the error itself gets the
// address. The first 8 bytes of a header with ports must be there, and so must an error's quote.
func (v *Vector) Translate(r Row, side Side, to Endpoint) {
	h, segment := v.IP4(r), v.Segment(r)
	if v.Proto[r] == ProtoICMP && v.ICMP(r).IsError(0) {
		quoted := (*IP4)(segment[ICMPLen:])
		_, change := replaceEndpoint(quoted, segment[ICMPLen+quoted.HeaderLen():], side^1, to)
		change.mendNonzero(segment[ICMPChecksum:])
		Replace32(h[12+4*(side&1):], to.Address()).Mend(h[IP4Checksum:])
		v.Before[r] = Endpoint(side) << sideBit
	} else {
		was, _ := replaceEndpoint(h, segment, side, to)
		v.Before[r] = Endpoint(side)<<sideBit | was
	}
	v.Flags[r] |= Translated
}

// Untranslate makes row r as it arrived, so that it can be answered. It must not be an ICMP error.
func (v *Vector) Untranslate(r Row) {
	if v.Flags[r]&Translated != 0 {
		v.Translate(r, Side(v.Before[r]>>sideBit), v.Before[r])
		v.Flags[r] &^= Translated
	}
}

// Redirected returns the destination that row r arrived with, if that has been translated.
func (v *Vector) Redirected(r Row) (was Endpoint, ok bool) {
	return v.Before[r] &^ (1 << sideBit), v.Flags[r]&Translated != 0 && Side(v.Before[r]>>sideBit) == Destination
}

// replaceEndpoint returns the old endpoint, and the sum of all that it changed.
func replaceEndpoint(h *IP4, segment []byte, side Side, to Endpoint) (was Endpoint, all Change) {
	proto := h.Proto()
	was = NewEndpoint(h.Address(side), 0)
	change := Replace32(h[12+4*(side&1):], to.Address())
	all = change + change.Mend(h[IP4Checksum:])
	if proto == ProtoICMP {
		change = 0 // it has no pseudo-header
	}
	// SCTP has a CRC, which cannot be mended. It covers no address.
	if at, ok := portOffset(proto, side); ok && proto != ProtoSCTP {
		was |= Endpoint(binary.BigEndian.Uint16(segment[at:]))
		port := Replace16(segment[at:], to.Port())
		change, all = change+port, all+port
	}
	switch {
	case proto == ProtoTCP && len(segment) >= TCPChecksum+2:
		all += change.Mend(segment[TCPChecksum:])
	case proto == ProtoICMP:
		all += change.mendNonzero(segment[ICMPChecksum:])
	case proto == ProtoUDP && segment[UDPChecksum]|segment[UDPChecksum+1] != 0, // zero means none
		proto == ProtoUDPLite, proto == ProtoDCCP && len(segment) >= UDPLen:
		all += change.mendNonzero(segment[UDPChecksum:])
	}
	return was, all
}

func portOffset(proto uint8, side Side) (at int, ok bool) {
	if proto == ProtoICMP {
		return 4, true
	}
	return 2 * int(side&1), HasPorts(proto)
}

// Port returns the port on one side of a transport header, or 0 if the protocol has none.
func Port(header *[8]byte, proto uint8, side Side) uint16 {
	if at, ok := portOffset(proto, side); ok {
		return binary.BigEndian.Uint16(header[at:])
	}
	return 0
}
