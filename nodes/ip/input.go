package ip

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/vector"
)

const (
	sound dataplane.Edge = iota
	badHeader
	badLength
	badSource
	unicastInGroupFrame
	badChecksum
	sourceRouted
)

func inputSpec(v Version) dataplane.Spec {
	spec := dataplane.Spec{
		Name: v.Node("input"),
		Help: "Checks the IP header, strips padding and finds the transport header.",
		Edges: []dataplane.Target{
			sound:               dataplane.Along(v.Received(), 0),
			badHeader:           dataplane.Drop("bad header"),
			badLength:           dataplane.Drop("bad length"),
			badSource:           dataplane.Drop("impossible source address"),
			unicastInGroupFrame: dataplane.Drop("unicast in a broadcast frame"),
		},
		Dispatch: v.Fragments(),
	}
	input := input6
	if v == V4 {
		spec.Edges = append(spec.Edges, dataplane.Drop("bad checksum"), dataplane.Drop("source route option"))
		input = input4
	}
	spec.New = func(s *dataplane.Setup) (dataplane.Node, error) {
		fragments := sound
		for _, edge := range s.Hooks() {
			fragments = edge
		}
		return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) { input(b, rows, fragments) }}, nil
	}
	return spec
}

// input4 makes the checks of RFC 1812 §5.2.2 and §5.3.7.
func input4(b *dataplane.Batch, rows []dataplane.Row, fragments dataplane.Edge) {
	for _, r := range b.SieveIP4(rows, &b.Spare) {
		h, l3 := b.IP4(r), b.L3[r]
		headerLen, sum := uint32(vector.IP4Len), h.Sum()
		if !h.Plain() {
			if headerLen, sum = h.HeaderLen(), withOptions(b, r); b.Next[r] != sound {
				continue
			}
		}
		b.L4[r], b.Proto[r] = l3+headerLen, h.Proto()
		if first := h.Src()[0]; !sum.Valid() {
			unfit(b, r, badChecksum)
		} else if (first-1 >= 223 || first == 127) && !asksForAddress(h) { // 0/8, loopback, multicast and class E
			unfit(b, r, badSource)
		} else if b.Flags[r]&vector.LinkGroup != 0 && h.Dst()[0] < 224 {
			unfit(b, r, unicastInGroupFrame)
		}
		if h.FragmentWord()&^vector.DontFragment != 0 {
			mark(b, r, h.FragmentFlags(), fragments)
		}
		if length := h.Length(); length < headerLen || l3+length > b.End[r] {
			fitCaptured(b, r, headerLen, length, length == 0)
		} else {
			b.End[r], b.Cut[r] = l3+length, 0
		}
	}
}

// asksForAddress reports whether a packet is from a host that has none yet, to all on its link (RFC 1122 §3.2.1.3).
func asksForAddress(h *vector.IP4) bool {
	return h.Address(vector.Source) == 0 && h.Address(vector.Destination) == 1<<32-1
}

// withOptions checks a header that is not plain, and returns its sum.
func withOptions(b *dataplane.Batch, r dataplane.Row) vector.Sum {
	const looseRoute, strictRoute = 131, 137
	h, packet := b.IP4(r), b.Datagram(r)
	if h.Version() != 4 || h.HeaderLen() < vector.IP4Len || int(h.HeaderLen()) > len(packet) {
		b.Next[r] = unreadable(b, r, vector.IP4Len)
		return 0
	}
	for options := packet[vector.IP4Len:h.HeaderLen()]; len(options) > 0; {
		option, rest, ok := vector.NextIP4Option(options)
		if !ok {
			unfit(b, r, badHeader)
		} else if len(option) > 0 && (option[0] == looseRoute || option[0] == strictRoute) {
			unfit(b, r, sourceRouted) // it could lead a packet past the firewall (RFC 7126 §4.3)
		}
		options = rest
	}
	return vector.Sum(0).Add(packet[:h.HeaderLen()])
}

func input6(b *dataplane.Batch, rows []dataplane.Row, fragments dataplane.Edge) {
	for _, r := range rows {
		h, l3 := b.IP6(r), b.L3[r]
		b.Flags[r] |= vector.Six
		if h.Version() != 6 {
			b.Next[r] = unreadable(b, r, vector.IP6Len)
			continue
		}
		group := h.Dst()[0] == 0xff
		if first := h.Src()[0]; first == 0xff || first == 0 && impossible6(h.Src(), group) {
			unfit(b, r, badSource)
		} else if b.Flags[r]&vector.LinkGroup != 0 && !group {
			unfit(b, r, unicastInGroupFrame)
		}
		length := vector.IP6Len + h.PayloadLen()
		if unfilled := length == vector.IP6Len && h.NextHeader() != vector.ProtoNone; unfilled || l3+length > b.End[r] {
			fitCaptured(b, r, vector.IP6Len, length, unfilled)
		} else {
			b.End[r], b.Cut[r] = l3+length, 0
		}
		b.L4[r], b.Proto[r] = l3+vector.IP6Len, h.NextHeader()
		if vector.IsExtension(h.NextHeader()) && b.Next[r] == sound {
			e := vector.WalkExtensions(b.Datagram(r))
			b.L4[r], b.Proto[r] = l3+e.L4, e.Proto
			mark(b, r, e.Flags, fragments)
		}
	}
}

// mark adds flags to a row, and diverts it if it is a sound fragment that is not only being watched.
func mark(b *dataplane.Batch, r dataplane.Row, flags vector.Flags, fragments dataplane.Edge) {
	if b.Flags[r] |= flags; b.Flags[r]&(vector.Fragment|vector.Observed) == vector.Fragment && b.Next[r] == sound {
		b.Next[r] = fragments
	}
}

// unreadable gives the reason to drop a header that makes no sense. In a short packet, what was read
// may be left over from an earlier one, and must not decide it.
func unreadable(b *dataplane.Batch, r dataplane.Row, headerLen uint32) dataplane.Edge {
	if b.L3[r]+headerLen > b.End[r] {
		return badLength
	}
	return badHeader
}

// impossible6 reports whether a source is loopback, IPv4-mapped, or unspecified where it cannot be:
// only a host that has no address yet uses that, and only towards a group (RFC 4291 §2.5).
func impossible6(src *[16]byte, toGroup bool) bool {
	high, low := binary.BigEndian.Uint64(src[:]), binary.BigEndian.Uint64(src[8:])
	return high == 0 && (low == 1 || low>>32 == 0xffff || low == 0 && !toGroup)
}

// unfit drops a packet that must not be routed, unless it is only being watched.
func unfit(b *dataplane.Batch, r dataplane.Row, why dataplane.Edge) {
	if b.Flags[r]&vector.Observed == 0 {
		b.Next[r] = why
	}
}

// fitCaptured deals with an IP length that the bytes present do not bear out. That is an error,
// except in a capture: the rest may have been cut off, or an offload may have left it unfilled.
func fitCaptured(b *dataplane.Batch, r dataplane.Row, headerLen, length uint32, unfilled bool) {
	present := b.End[r] - b.L3[r]
	onWire := present + b.Cut[r]
	if unfilled && b.Flags[r]&vector.Captured != 0 {
		length = onWire
	}
	if present < headerLen || length < headerLen || length > onWire {
		b.Next[r] = badLength
		return
	}
	present = min(present, length)
	b.End[r], b.Cut[r] = b.L3[r]+present, length-present
}
