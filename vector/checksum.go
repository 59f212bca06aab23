package vector

import (
	"encoding/binary"
	"math/bits"
)

// Sum is an Internet checksum (RFC 1071) in the making: a sum of little-endian words whose carries
// have not been folded in yet. Sums add with +.
type Sum uint64

// Add returns the sum with data added. Only the last data added may be of odd length.
func (s Sum) Add(data []byte) Sum { return s + sumWords(data) }

// Fold returns the 16-bit one's complement sum, in little-endian order.
func (s Sum) Fold() uint16 {
	half := uint32((uint64(s) + bits.RotateLeft64(uint64(s), 32)) >> 32)
	return uint16((half + bits.RotateLeft32(half, 16)) >> 16)
}

// Valid reports whether the sum covers data with a correct checksum in it.
func (s Sum) Valid() bool { return s.Fold() == 0xffff }

// Seal computes the checksum of data, starting from s, and stores it at the given offset.
func (s Sum) Seal(data []byte, offset int) {
	field := data[offset : offset+2]
	clear(field)
	binary.LittleEndian.PutUint16(field, ^s.Add(data).Fold())
}

// PseudoHeader returns what a transport checksum covers of the IP header that starts packet.
func PseudoHeader(packet []byte, proto uint8, length int) Sum {
	if proto == ProtoICMP {
		return 0
	}
	addresses := packet[12:IP4Len]
	if packet[0]>>4 == 6 {
		addresses = packet[8:IP6Len]
	}
	return (Sum(proto)<<8 + Sum(bits.ReverseBytes32(uint32(length)))).Add(addresses)
}

// PseudoHeader returns what the transport checksum of row r covers of its IP header.
func (v *Vector) PseudoHeader(r Row) Sum {
	packet := v.Datagram(r)
	if v.Flags[r]&Six != 0 && v.L4[r] > v.L3[r]+IP6Len {
		// The sender summed the final destination, which may be in a routing header (RFC 8200 §8.1).
		final := *v.IP6(r)
		copy(final.Dst()[:], v.FinalDestination(r))
		packet = final[:]
	}
	return PseudoHeader(packet, v.Proto[r], len(v.summed(r)))
}

// summed returns the part of row r that its transport checksum covers. A UDP datagram may end
// before its IP packet does.
func (v *Vector) summed(r Row) []byte {
	segment := v.Segment(r)
	if length := uint32(len(segment)); v.Proto[r] == ProtoUDP && v.UDP(r).Whole(length, length) {
		return segment[:v.UDP(r).Length()]
	}
	return segment
}

// checksumOffset returns where the transport header of row r keeps its checksum, or 0 for a
// protocol other than TCP, UDP and ICMP.
func (v *Vector) checksumOffset(r Row) uint32 {
	switch v.Proto[r] {
	case ProtoTCP:
		return TCPChecksum
	case ProtoUDP:
		return UDPChecksum
	case ICMPProto(v.Flags[r]):
		return ICMPChecksum
	}
	return 0
}

// checksumField returns the transport checksum of row r, or nil if it has none that can be checked.
func (v *Vector) checksumField(r Row) []byte {
	at := v.L4[r] + v.checksumOffset(r)
	if at == v.L4[r] || at+2 > v.End[r] || v.Cut[r] > 0 || v.Flags[r]&(Fragment|NoTransport) != 0 {
		return nil
	}
	return v.Bytes(at, at+2)
}

// ChecksumValid is false if row r has a transport checksum that can be checked, and is wrong.
func (v *Vector) ChecksumValid(r Row) bool {
	field := v.checksumField(r)
	if field != nil && v.Proto[r] == ProtoUDP && field[0]|field[1] == 0 {
		return v.Flags[r]&Six == 0 // only IPv4 lets a sender leave it out
	}
	return field == nil || v.PseudoHeader(r).Add(v.summed(r)).Valid()
}

// FinishChecksum completes a TCP or UDP checksum that its sender left for a device to fill in. Such
// a sender stores just the pseudo-header's sum; a finished checksum that equals it comes out the same.
func (v *Vector) FinishChecksum(r Row) {
	field := v.checksumField(r)
	if field == nil || !HasPorts(v.Proto[r]) || binary.LittleEndian.Uint16(field) != v.PseudoHeader(r).Fold() {
		return
	}
	sum := ^Sum(0).Add(v.summed(r)).Fold()
	if sum == 0 && v.Proto[r] == ProtoUDP {
		sum = 0xffff // zero would mean "none" (RFC 768)
	}
	binary.LittleEndian.PutUint16(field, sum)
}
