package index

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"weft/vector"
)

func TestAgainstAMap(t *testing.T) {
	for name, mask := range map[string]uint64{
		"spread": ^uint64(0), "one bucket": 0xff, "tags that are nearly zero": 0xffffffff_00000001, "one home": 0,
	} {
		for _, limit := range []int{1, 2, 3, 7, 200} {
			x, err := New(limit, vector.Sparse)
			if err != nil {
				t.Fatal(err)
			}
			defer x.Free()
			twin, random := map[uint32]Home{}, rand.New(rand.NewPCG(1, 0))
			for step := range 3000 {
				id := 1 + random.Uint32N(uint32(limit))
				if home, held := twin[id]; !held {
					twin[id] = x.Home(random.Uint64()&mask ^ 0xffffffff<<32) // the last bucket, so that searches wrap
					x.Add(twin[id], id)
				} else if step%1000 < 300 { // the rest of the time it fills up
					x.Delete(home, id)
					delete(twin, id)
				}
				id = 1 + random.Uint32N(uint32(limit))
				if home, held := twin[id]; slices.Contains(slices.Collect(x.Candidates(home)), id) != held {
					t.Fatalf("%s of %d, step %d: entry %d is found: %t", name, limit, step, id, !held)
				}
			}
			if got := slices.Sorted(x.All); !slices.Equal(got, slices.Sorted(maps.Keys(twin))) {
				t.Errorf("%s of %d: the entries are %v", name, limit, got)
			}
			for id, home := range twin {
				x.Delete(home, id)
			}
			if slices.ContainsFunc(x.Items, func(b Bucket) bool { return b != Bucket{} }) {
				t.Errorf("%s of %d: deleted entries have left a trace", name, limit)
			}
		}
	}
}

func TestFullIndexIsSmallAndMostlyGuessesRight(t *testing.T) {
	const limit = 30_000
	x, err := New(limit, vector.Sparse)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Free()
	random, homes, right := rand.New(rand.NewPCG(1, 0)), [limit]Home{}, 0
	for i := range homes {
		homes[i] = x.Home(random.Uint64())
		x.Add(homes[i], uint32(i+1))
	}
	for i, home := range homes {
		if x.Items[home.Bucket].Likely(home.Tag) == uint32(i+1) {
			right++
		}
	}
	if size := len(x.Items) * int(unsafe.Sizeof(Bucket{})); size > limit*BytesPerEntry || right < limit*96/100 {
		t.Errorf("%d entries take %d bytes, and %d are guessed right", limit, size, right)
	}
}

func TestGuessDoesAsItsTwin(t *testing.T) {
	const limit = 500
	x, err := New(limit, vector.Sparse)
	if err != nil {
		t.Fatal(err)
	}
	defer x.Free()
	random := rand.New(rand.NewPCG(1, 0))
	var homes Homes
	var rows []vector.Row
	for id := range uint32(limit) {
		home := x.Home(random.Uint64() &^ 0xf0) // many share a tag
		if homes.Set(vector.Row(id), home); id%4 > 0 {
			x.Add(home, id)
		}
		rows = append(rows[:min(len(rows), vector.Size-1)], vector.Row(id))
		var got, want [vector.Size]uint32
		Guess(&x, &homes, rows, &got, make([]byte, limit))
		guessPortable(x.Items, &homes, rows, &want)
		for _, r := range rows {
			// Where no slot has the tag, either may name any entry.
			if home := homes.At(r); got[r] != want[r] && x.Items[home.Bucket].matches(home.Tag) != 0 || got[r] >= limit {
				t.Fatalf("with %d entries, row %d is guessed as %d, want %d", id, r, got[r], want[r])
			}
		}
	}
}
