package ip

import (
	"math/rand/v2"
	"testing"

	"weft/dataplane"
	"weft/vector"
)

func TestTheKernelChoosesAsTheHashSays(t *testing.T) {
	pool, err := vector.NewPrivatePool(vector.Size)
	if err != nil {
		t.Fatal(err)
	}
	b, random, all := &dataplane.Batch{}, rand.New(rand.NewPCG(1, 2)), new(buckets)
	b.Attach(pool)
	for i := range all {
		all[i] = uint16(i)
	}
	router := &Router{Flows: NewFlowHasher([32]byte{1}, "paths"), choices: []choices{{}, {all, 7, 0}}}
	next := NewFlowHasher([32]byte{2}, "paths")
	var rows []dataplane.Row
	var want [vector.Size]uint32
	alike := 0
	for r := range vector.Size {
		b.L3[r] = uint32(64 * r)
		b.L4[r], b.End[r], b.Hop[r] = b.L3[r]+20, b.L3[r]+20+random.Uint32N(20), min(random.Uint32N(8), 1)
		b.Proto[r] = []uint8{6, 6, 17, 17, 1, 6 + 32, 17 + 64, vector.ProtoSCTP}[random.IntN(8)]
		b.Flags[r] = []vector.Flags{0, 0, 0, vector.Reassembled, vector.Fragment}[random.IntN(5)]
		for i := range 64 {
			b.Bytes(b.L3[r], b.L3[r]+64)[i] = byte(random.Uint32())
		}
		hash := router.Flows.Row(b, dataplane.Row(r))
		if rows = append(rows, dataplane.Row(r)); b.Hop[r] == 1 {
			want[r] = 7 + hash>>(32-bucketBits)
		}
		if hash>>31 == next.Row(b, dataplane.Row(r))>>31 {
			alike++
		}
	}
	if (&lookup{router: router}).choose(b, rows); b.Hop != want {
		t.Errorf("got %v\nwant %v", b.Hop, want)
	}
	if alike < 96 || alike > 160 {
		t.Errorf("two routers make the same choice of two for %d flows of %d", alike, vector.Size)
	}
}

func TestSharesAreAsEvenAsChanceAllows(t *testing.T) {
	const keys, flows = 200, 2000
	paths := []Path{{Hop: Hop{Gateway: vector.Addr4(2)}, Weight: 1}, {Hop: Hop{Gateway: vector.Addr4(3)}, Weight: 1}}
	var variance float64
	for key := range byte(keys) {
		winners := (&dealer{hasher: vector.NewHasher([32]byte{key}, "buckets")}).draw(paths)
		hasher, share := NewFlowHasher([32]byte{key}, "paths"), 0.0
		for port := range uint64(flows) {
			share += float64(winners[hasher.four(&vector.IP4{}, port)>>(32-bucketBits)]) / flows
		}
		variance += (share - 0.5) * (share - 0.5) / keys
	}
	if chance := 0.25/flows + 0.25/(1<<bucketBits); variance > 1.3*chance {
		t.Errorf("the variance of a share is %g, and by chance would be %g", variance, chance)
	}
}
