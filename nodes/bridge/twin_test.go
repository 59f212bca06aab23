package bridge_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
	"weft/vector"
)

// twin is a bridge done the obvious way. p0 to p3 are one domain, in which p2 and p3 share a split
// horizon, and p4 to p6 are another.
type twin map[place]int

type place struct {
	domain int
	mac    vector.MAC
}

func (known twin) send(in int, src, dst vector.MAC) (outs []int) {
	known[place{in / 4, src}] = in
	at, found := known[place{in / 4, dst}]
	for out := range 7 {
		if out/4 == in/4 && out != in && (in/2 != 1 || out/2 != 1) && (!found || out == at) {
			outs = append(outs, out)
		}
	}
	return outs
}

func TestBridgeEqualsItsTwinAtAnyVectorSize(t *testing.T) {
	config := ports(7) + `set interface l2 bridge p2 1 shg 1
		set interface l2 bridge p3 1 shg 1
		set interface l2 bridge p4 2
		set interface l2 bridge p5 2
		set interface l2 bridge p6 2`
	type flow struct {
		in, out int
		macs    [12]byte
	}
	for _, size := range []int{1, 7, 256} {
		r, known, random := kit.New(t, config, kit.Options{VectorSize: size}), twin{}, rand.New(rand.NewPCG(8, uint64(size)))
		for round := range 12 {
			var frames []kit.Frame
			want, got, stations := map[flow][]byte{}, map[flow][]byte{}, []int{6, 60, 900}[round%3]
			for i := range 3000 {
				n := random.IntN(stations)
				in, src, dst := n%7, mac(n), mac(random.IntN(stations))
				if random.IntN(200) == 0 {
					in = random.IntN(7)
				} else if random.IntN(100) == 0 {
					dst = everyone
				}
				frames = append(frames, kit.Frame{Interface: fmt.Sprint("p", in), Bytes: frame(src, dst, byte(in), byte(i))})
				for _, out := range known.send(in, src, dst) {
					f := flow{in, out, [12]byte(frames[i].Bytes)}
					want[f] = append(want[f], byte(i))
				}
			}
			for _, sent := range r.Feed(frames...) {
				f := flow{int(sent.Bytes[14]), int(sent.Interface[1] - '0'), [12]byte(sent.Bytes)}
				got[f] = append(got[f], sent.Bytes[15])
			}
			if !maps.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("in vectors of %d, round %d differs; drops: %v", size, round, r.Drops())
			}
			if r.Wait(10 * time.Second); round%4 == 3 {
				r.Wait(6 * time.Minute)
				clear(known)
			}
		}
	}
}
