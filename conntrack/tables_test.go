package conntrack

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"weft/vector"
)

// findIn is find for a packet from one VRF to another.
func (r *rig) findIn(frame []byte, from, to vector.VRF) ID {
	r.find(frame, 0)
	var ends Ends
	ends[vector.Source][0], ends[vector.Destination][0] = from, to
	r.GuessIn(&r.lookup, &r.vector, []vector.Row{0}, 0, &ends)
	r.Confirm(&r.lookup, 0)
	return r.lookup.Flow[0]
}

func TestFlowsAreFoundByTheVRFOfEachEnd(t *testing.T) {
	type name struct {
		src, dst netip.AddrPort
		vrfs     [2]vector.VRF
	}
	r, random, twin := newRig(t, 1000), rand.New(rand.NewPCG(1, 0)), map[name]ID{}
	vrfs := [...]vector.VRF{0, 1, 2, 3, 32767}
	for range 5000 {
		p, from, to := client(random.IntN(8)), vrfs[random.IntN(len(vrfs))], vrfs[random.IntN(len(vrfs))]
		if random.IntN(2) == 0 {
			p = p.Reversed()
		}
		want := max(twin[name{p.Src, p.Dst, [2]vector.VRF{from, to}}], twin[name{p.Dst, p.Src, [2]vector.VRF{to, from}}])
		if got := r.findIn(p.UDP(nil), from, to); got != want {
			t.Fatalf("%v from %d to %d has flow %d, want %d", p, from, to, got, want)
		} else if got == 0 {
			id := r.Open(&r.lookup, &r.vector, 0)
			twin[name{p.Src, p.Dst, r.record(id).VRFs}] = id
		}
	}
	if len(twin) != 8*len(vrfs)*len(vrfs) {
		t.Errorf("there are %d flows", len(twin))
	}
}

func TestAPairOfVRFsTooManyHasNoFlows(t *testing.T) {
	r, frame := newRig(t, 16), client(0).UDP(nil)
	for n := range maxCrossings {
		r.crossing([2]vector.VRF{vector.VRF(n % 256), vector.VRF(256 + n/256)})
	}
	if r.findIn(frame, 1000, 1001); r.lookup.Role[0] != Keyless {
		t.Error("it has a key")
	}
	if r.findIn(frame, 1000, 1000); r.lookup.Role[0] != Member {
		t.Error("a flow within one VRF has no key")
	}
}
