package tunnel_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// Vectors of one never reach the assembly.
func TestSievesAgreeWithThePlainLoops(t *testing.T) {
	for _, kind := range []string{"vxlan", "gre"} {
		for _, inner := range kit.Families() {
			outer := kit.Families()[0]
			plain, sieved := start(t, kind, outer, inner, kit.Options{VectorSize: 1}), start(t, kind, outer, inner, kit.Options{})
			random := rand.New(rand.NewPCG(1, 2))
			var frames []kit.Frame
			for i := range 6000 {
				port, size := random.IntN(1<<16), 48+random.IntN(1350)*random.IntN(2)
				f := kit.Frame{Interface: "lan", Bytes: plain.outbound(port).Sized(size)}
				if i/500%2 == 0 { // in runs, where many groups of eight have just one fault
					f = kit.Frame{Interface: "wan", Bytes: plain.wrap(withClass(plain.inbound(port).Sized(size), byte(port)))}
					if kind == "vxlan" {
						f.Bytes = packets.Patched(f.Bytes, 26, 0, 0)
					}
				}
				if f.Bytes = withClass(f.Bytes, byte(random.Uint32())&^byte(min(random.IntN(16), 1))); random.IntN(6) == 0 {
					f.Bytes = packets.Damaged(random, f.Bytes)
				}
				frames = append(frames, f)
			}
			frames = append(frames, plain.everyBitFlipped()...)
			// The router's own errors have numbers, and a rate, that depend on the order of its work.
			carried := func(sent []kit.Frame) []kit.Frame {
				slices.SortFunc(sent, func(a, b kit.Frame) int { return bytes.Compare(a.Bytes, b.Bytes) })
				return slices.DeleteFunc(sent, func(f kit.Frame) bool {
					return bytes.Contains(f.Bytes, []byte{0, 0, 64, 1}) || f.Bytes[14]>>4 == 6 && f.Bytes[20] == 58
				})
			}
			want, got := carried(plain.Feed(frames...)), carried(sieved.Feed(frames...))
			if len(want) < len(frames)/2 || !slices.EqualFunc(got, want, kit.SameFrame) {
				t.Errorf("%s in %s: full vectors gave %d frames, and single ones %d others", inner.Name, kind, len(got), len(want))
			}
			sieved.WantDrops(plain.Drops())
		}
	}
}

// everyBitFlipped returns outer packets with one bit of their headers changed, each among sound ones.
func (r *rig) everyBitFlipped() (frames []kit.Frame) {
	sound := r.wrap(r.inbound(1).UDP(nil))
	if r.kind == "vxlan" {
		sound = packets.Patched(sound, 26, 0, 0)
	}
	for bit := range 8 * 36 {
		frames = append(frames, slices.Repeat([]kit.Frame{{Interface: "wan", Bytes: sound}}, 16)...)
		frames = append(frames, kit.Frame{Interface: "wan", Bytes: packets.Patched(sound, bit/8, sound[14+bit/8]^1<<(bit%8))})
	}
	return frames
}
