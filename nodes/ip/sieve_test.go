package ip_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// Vectors of one never reach the assembly, and full ones mostly do.
func TestSievesAgreeWithThePlainLoops(t *testing.T) {
	const config = kit.Routing + "set ip neighbor wan 198.18.0.2 02:00:00:00:00:04\nset ip neighbor wan 2001:db8:2::2 02:00:00:00:00:04"
	for _, wired := range []bool{false, true} {
		t.Run(fmt.Sprint("wired=", wired), func(t *testing.T) {
			plain := kit.New(t, config, kit.Options{VectorSize: 1, Wired: wired})
			sieved := kit.New(t, config, kit.Options{VectorSize: 256, Wired: wired})
			reasons := map[string]uint64{}
			for seed := range uint64(24) {
				frames := mostlySound(rand.New(rand.NewPCG(seed, 0)), kit.Families()[seed%3/2])
				want, got := forwarded(plain.Send("lan", frames...)), forwarded(sieved.Send("lan", frames...))
				if len(want) < len(frames)/2 || len(got) != len(want) {
					t.Fatalf("seed %d: full vectors forwarded %d frames, and single ones %d", seed, len(got), len(want))
				}
				for i := range want {
					if !kit.SameFrame(got[i], want[i]) {
						t.Fatalf("seed %d, frame %d:\n got %x\nwant %x", seed, i, got[i], want[i])
					}
				}
				drops := plain.Drops()
				sieved.WantDrops(drops)
				maps.Copy(reasons, drops)
			}
			if len(reasons) < 10 {
				t.Errorf("the damage was too tame: %v", reasons)
			}
		})
	}
}

// mostlySound leaves many groups of eight with just one fault, which the sieve must find by itself.
func mostlySound(random *rand.Rand, f kit.Family) (frames [][]byte) {
	for range 1500 {
		frame := f.Outbound().UDP(packets.Pattern(random.IntN(50)))
		if random.IntN(6) == 0 {
			frame = packets.Damaged(random, frame)
		}
		frames = append(frames, frame)
	}
	return frames
}

// forwarded sorts by interface, and leaves out the router's own packets, which go after the vector
// that caused them.
func forwarded(sent []kit.Frame) []kit.Frame {
	slices.SortStableFunc(sent, func(a, b kit.Frame) int { return strings.Compare(a.Interface, b.Interface) })
	return slices.DeleteFunc(sent, func(f kit.Frame) bool {
		p, _ := packets.Decode(f.Bytes) // damage to a payload is forwarded
		own := []string{v4.Lan, v4.Wan, v6.Lan, v6.Wan, kit.LanLinkLocal}
		return !p.Src.IsValid() || slices.Contains(own, p.Src.String())
	})
}
