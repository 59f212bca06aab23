package ip

import (
	"encoding/binary"
	"math/bits"

	"weft/dataplane"
	"weft/vector"
)

// FlowHasher gives the packets of a flow one hash, of its addresses, protocol and ports. A fragment
// has that of its addresses alone, so that a datagram stays together. The key is secret, so that
// routers in a row do not all choose alike.
type FlowHasher struct{ hasher vector.Hasher }

// NewFlowHasher derives a key from a seed. Hashes that must not agree have different purposes.
func NewFlowHasher(seed [32]byte, purpose string) FlowHasher {
	return FlowHasher{vector.NewHasher(seed, purpose)}
}

// ported has a bit for each of the common protocols whose header starts with two ports.
const ported = 1<<vector.ProtoTCP | 1<<vector.ProtoUDP

func hasPorts(proto uint8) bool {
	return uint32(ported)>>proto&1 != 0 || proto == vector.ProtoSCTP || proto == vector.ProtoUDPLite
}

// transport returns what is hashed beside the addresses.
func transport(proto uint8, flags vector.Flags, segment []byte) uint64 {
	switch {
	case flags&(vector.Fragment|vector.NoTransport) != 0:
		return 0
	case hasPorts(proto) && len(segment) >= 4:
		return uint64(proto)<<32 | uint64(binary.LittleEndian.Uint32(segment))
	}
	return uint64(proto) << 32
}

func (f *FlowHasher) four(h *vector.IP4, transport uint64) uint32 {
	return uint32(f.hasher.Pair(binary.LittleEndian.Uint64(h[vector.IP4Dst-4:]), transport) >> 32)
}

func (f *FlowHasher) six(h *vector.IP6, transport uint64) uint32 {
	return uint32(f.hasher.Pair(f.hasher.Address(h.Src()), f.hasher.Address(h.Dst())^transport) >> 32)
}

// Row hashes an IP packet whose L3, L4, Proto and Flags are set.
func (f *FlowHasher) Row(b *dataplane.Batch, r dataplane.Row) uint32 {
	if b.Proto[r] == vector.ICMPProto(b.Flags[r]) {
		if hash, ok := f.icmpError(b, r); ok {
			return hash
		}
	}
	rest := transport(b.Proto[r], b.Flags[r], b.Bytes(min(b.L4[r], b.End[r]), b.End[r]))
	if b.Flags[r]&vector.Six != 0 {
		return f.six(b.IP6(r), rest)
	}
	return f.four(b.IP4(r), rest)
}

// icmpError hashes an error like the flow that goes the same way, so that it reaches the one of
// several servers that sent the quoted packet (RFC 7690).
func (f *FlowHasher) icmpError(b *dataplane.Batch, r dataplane.Row) (hash uint32, ok bool) {
	if b.Flags[r]&(vector.Fragment|vector.NoTransport) != 0 || !b.TransportWhole(r) || !b.ICMP(r).IsError(b.Flags[r]) {
		return 0, false
	}
	quote, ok := b.Quote(r)
	if !ok {
		return 0, false
	}
	rest := transport(quote.Proto, 0, quote.Transport[:])
	rest = rest>>32<<32 | uint64(bits.RotateLeft32(uint32(rest), 16))
	if b.Flags[r]&vector.Six != 0 {
		var h vector.IP6
		*h.Src(), *h.Dst() = [16]byte(quote.Dst), [16]byte(quote.Src)
		return f.six(&h, rest), true
	}
	var h vector.IP4
	*h.Src(), *h.Dst() = [4]byte(quote.Dst), [4]byte(quote.Src)
	return f.four(&h, rest), true
}

// Rows does [FlowHasher.Row] for each of rows.
func (f *FlowHasher) Rows(b *dataplane.Batch, rows []dataplane.Row, hashes *[vector.Size]uint32) {
	for _, r := range rows {
		hashes[r] = f.Row(b, r)
	}
}

// Frames hashes Ethernet frames of which only Start and End are known: by the flow of an IP packet,
// behind any VLAN tags, and else by the MACs.
func (f *FlowHasher) Frames(b *dataplane.Batch, rows []dataplane.Row, hashes *[vector.Size]uint32) {
	for _, r := range rows {
		hashes[r] = f.frame(b.Frame(r))
	}
}

func (f *FlowHasher) frame(frame []byte) uint32 {
	const macs, tagged, doublyTagged = 12, 0x8100, 0x88a8
	if len(frame) < vector.EthernetLen {
		return 0
	}
	for rest := frame[macs:]; len(rest) >= 2+vector.IP4Len; rest = rest[4:] {
		switch etherType, packet := binary.BigEndian.Uint16(rest), rest[2:]; {
		case etherType == vector.TypeIP4:
			h := (*vector.IP4)(packet)
			return f.four(h, transport(h.Proto(), h.FragmentFlags(), packet[min(int(h.HeaderLen()), len(packet)):]))
		case etherType == vector.TypeIP6 && len(packet) >= vector.IP6Len:
			e := vector.WalkExtensions(packet)
			return f.six((*vector.IP6)(packet), transport(e.Proto, e.Flags, packet[min(int(e.L4), len(packet)):]))
		case etherType == tagged || etherType == doublyTagged:
			continue
		}
		break
	}
	return uint32(f.hasher.Pair(binary.LittleEndian.Uint64(frame), uint64(binary.LittleEndian.Uint32(frame[8:]))) >> 32)
}
