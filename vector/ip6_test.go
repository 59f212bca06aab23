package vector

import (
	"bytes"
	"slices"
	"testing"
)

// chain returns an IPv6 packet whose first next header is given.
func chain(first uint8, headers ...[]byte) []byte {
	fixed := IP6{0: 6 << 4, 6: first}
	return append(fixed[:], slices.Concat(headers...)...)
}

// extension pads the start of a header to its length.
func extension(length int, start ...byte) []byte {
	return append(start, make([]byte, length-len(start))...)
}

type walk struct {
	name   string
	packet []byte
	want   Extensions
}

func walks() []walk {
	const tcp, options = ProtoTCP, ProtoDestination
	return []walk{
		{"none", chain(tcp), Extensions{40, 24, 6, 0, tcp, 0}},
		{"an unknown header is the protocol", chain(200, extension(8, tcp)), Extensions{40, 24, 6, 0, 200, 0}},
		{"so is ESP", chain(50, extension(8, tcp)), Extensions{40, 24, 6, 0, 50, 0}},
		{"two", chain(ProtoHopByHop, extension(8, options), extension(16, tcp, 1)), Extensions{64, 24, 48, 0, tcp, 0}},
		{"AH counts in fours", chain(ProtoAH, extension(24, tcp, 4)), Extensions{64, 24, 40, 0, tcp, 0}},
		{"hop-by-hop must be first", chain(options, extension(8, ProtoHopByHop), extension(8, tcp)), Extensions{48, 24, 40, 0, ProtoHopByHop, NoTransport}},
		{"missing", chain(options), Extensions{40, 24, 6, 0, options, NoTransport}},
		{"longer than the packet", chain(options, extension(15, tcp, 1)), Extensions{40, 24, 6, 0, options, NoTransport}},
		{"endless", chain(options, bytes.Repeat(extension(8, options), 99)), Extensions{168, 24, 160, 0, options, NoTransport}},
		{"atomic fragment", chain(ProtoFragment, extension(8, tcp, 0xff, 0, 6)), Extensions{48, 24, 40, 40, tcp, 0}},
		{"first fragment", chain(ProtoFragment, extension(8, options, 0, 0, 1), extension(8, tcp)), Extensions{56, 24, 48, 40, tcp, Fragment}},
		{"a later fragment's data is not walked", chain(ProtoFragment, extension(8, options, 0, 0, 8), extension(8, tcp)), Extensions{48, 24, 40, 40, options, Fragment | NoTransport}},
		{"source route", chain(ProtoRouting, extension(40, tcp, 4, 0, 2)), Extensions{80, 64, 40, 0, tcp, 0}},
		{"segment routing", chain(ProtoRouting, extension(40, tcp, 4, 4, 1)), Extensions{80, 48, 40, 0, tcp, 0}},
		{"a finished route", chain(ProtoRouting, extension(40, tcp, 4, 4, 0)), Extensions{80, 24, 40, 0, tcp, 0}},
		{"a route with no address", chain(ProtoRouting, extension(8, tcp, 0, 0, 1)), Extensions{48, 24, 40, 0, tcp, 0}},
	}
}

func TestWalkExtensions(t *testing.T) {
	for _, w := range walks() {
		if got := WalkExtensions(w.packet); got != w.want {
			t.Errorf("%s: got %+v, want %+v", w.name, got, w.want)
		}
	}
}

func FuzzWalkExtensions(f *testing.F) {
	for _, w := range walks() {
		f.Add(w.packet[6], w.packet[IP6Len:])
	}
	f.Fuzz(func(t *testing.T, first uint8, rest []byte) {
		packet := chain(first, rest)
		e := WalkExtensions(packet)
		if e.L4 < IP6Len || int(e.L4) > len(packet) || e.FinalDst+16 > e.L4 || e.ProtoAt >= e.L4 {
			t.Fatalf("%+v points outside the headers of %d bytes", e, len(packet))
		}
		if packet[e.ProtoAt] != e.Proto || e.Flags&NoTransport == 0 && IsExtension(e.Proto) {
			t.Fatalf("%+v names the wrong protocol", e)
		}
		if again := WalkExtensions(packet[:e.L4]); again != e {
			t.Fatalf("%+v depends on the payload: without it, %+v", e, again)
		}
	})
}
