package vector

import (
	"reflect"
	"slices"
	"testing"
)

func TestSieveTranslateDoesAsTranslate(t *testing.T) {
	random, taken := seeded(), 0
	for round := range 2000 {
		v, rows, side := scrambled(random), randomRows(random), Side(round%2)
		var to [Size]Endpoint
		for i := range Size {
			r := Row(i)
			writeIP4(random, v, r)
			v.L4[r], v.End[r] = v.L3[r]+IP4Len, v.L3[r]+[]uint32{27, 28, 39, 40, LeastMTU, LeastMTU + 1, 80, 80}[random.IntN(8)]
			v.Proto[r] = []uint8{ProtoTCP, ProtoUDP, ProtoTCP, ProtoUDP, ProtoICMP}[random.IntN(5)]
			v.IP4(r)[9], v.Flags[r] = v.Proto[r], Flags(random.IntN(20)/19)*Reassembled
			if !v.IP4(r).Plain() {
				v.L4[r] += 4
			}
			if round%4 > 1 && random.IntN(20) > 0 { // so that whole groups are ordinary
				v.IP4(r).SetFragmentWord(uint16(random.IntN(30)+29) / 30 * DontFragment)
				v.Proto[r], v.End[r], v.Cut[r] = []uint8{ProtoTCP, ProtoUDP}[random.IntN(2)], v.L3[r]+[]uint32{40, 80}[round/4%2], 0
				v.IP4(r)[9], v.TCP(r)[13] = v.Proto[r], v.TCP(r)[13]&^SYN
			}
			if to[r] = Endpoint(random.Uint64() >> 16); random.IntN(8) == 0 { // sums then come out at their edges
				fill := []byte{0, 0xff}
				for at := IP4Checksum; at < IP4Len+TCPLen; at += 2 {
					b := fill[random.IntN(2)]
					copy(v.Memory(int(v.L3[r])+at), []byte{b, b})
				}
				to[r] = []Endpoint{0, 0xffff0000, 0xffffffff0000, 1<<48 - 1}[random.IntN(4)]
			}
		}
		want := *v
		want.memory = slices.Clone(v.memory)
		left := v.SieveTranslate(rows, side, &to, new([Size]Row))
		for _, r := range rows {
			h, length := want.IP4(r), uint32(len(want.Datagram(r)))
			divisible := h.FragmentWord()&DontFragment == 0 && (length > LeastMTU || want.Cut[r] > 0)
			ordinary := HaveSieves() && to[r] != 0 && h.Plain() && want.Flags[r]&Reassembled == 0 && (side == Destination || !divisible) &&
				(h.Proto() == ProtoUDP && length >= IP4Len+UDPLen && [2]byte(want.UDP(r)[UDPChecksum:]) != [2]byte{} ||
					h.Proto() == ProtoTCP && length >= IP4Len+TCPLen && want.TCP(r).Flags()&SYN == 0)
			if ordinary == slices.Contains(left, r) {
				t.Fatalf("round %d: % x is ordinary: %t", round, want.Datagram(r), ordinary)
			} else if ordinary {
				want.Translate(r, side, to[r])
				taken++
			}
			if !slices.Equal(v.Frame(r), want.Frame(r)) {
				t.Fatalf("round %d, to %x:\ngot  % x\nwant % x", round, to[r], v.Datagram(r), want.Datagram(r))
			}
		}
		if !reflect.DeepEqual(v, &want) {
			t.Fatalf("round %d set the wrong columns", round)
		}
	}
	if HaveSieves() && taken == 0 {
		t.Error("no row was ordinary")
	}
}
