package vector

import (
	"bytes"
	"math/bits"
	"testing"
)

func TestExtractMovesExactlyTheMatchingRows(t *testing.T) {
	random := seeded()
	// Values that differ in one byte only, or in sign, would be confused by a careless pack.
	values := []uint16{0, 1, 0x100, 0x101, 0x8000, 0xffff}
	for range 2000 {
		var column [Size]uint16
		for r := range column {
			column[r] = values[random.IntN(len(values))]
		}
		value := values[random.IntN(len(values))]
		var all, wantLeft, wantMoved Mask
		for _, r := range randomRows(random) {
			if all.Add(r); column[r] == value {
				wantMoved.Add(r)
			} else {
				wantLeft.Add(r)
			}
		}
		for name, kernel := range map[string]func(*[Size]uint16, uint16, *Mask, *Mask){
			"Extract": Extract[uint16], "extractPortable": extractPortable,
		} {
			left, moved := all, FirstRows(Size)
			if kernel(&column, value, &left, &moved); left != wantLeft || moved != wantMoved {
				t.Fatalf("%s of %#x from %x left %x and moved %x; want %x and %x", name, value, all, left, moved, wantLeft, wantMoved)
			}
		}
	}
}

func TestSumsAgreeAtEveryLengthAndAlignment(t *testing.T) {
	check := func(data []byte) {
		t.Helper()
		if got, want := sumWords(data), sumWordsPortable(data); got != want {
			t.Fatalf("%d bytes: the kernel gives %#x, its twin %#x", len(data), got, want)
		}
		if got, want := bits.ReverseBytes16(Sum(0).Add(data).Fold()), rfc1071(data); got != want {
			t.Fatalf("%d bytes sum to %#x, want %#x", len(data), got, want)
		}
	}
	// All ones makes the most carries, and all zeros is the one sum that folds to 0.
	for _, data := range [][]byte{randomBytes(seeded(), MaxItem), bytes.Repeat([]byte{0xff}, MaxItem), make([]byte, MaxItem)} {
		for length := range 300 {
			for offset := range 4 {
				check(data[offset:][:length])
			}
		}
		check(data)
	}
}

// A kernel that loaded, and did not just prefetch, would fault here.
func TestPrefetchPastTheEndChangesNothing(t *testing.T) {
	table := []uint64{1, 2}
	Prefetch(table, nil)
	Prefetch(table, []uint32{0, 1, 2, 1<<32 - 1})
	Prefetch([]uint64(nil), []uint32{7})
	if table[0] != 1 || table[1] != 2 {
		t.Errorf("the table became %v", table)
	}
}
