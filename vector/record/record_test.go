package record

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestWatchesQueueEachSlotOnceAndInOrder(t *testing.T) {
	const slots = 70
	var all Watches
	watches, twins := make([]*Watch, 3), make([][]uint32, 3)
	for i := range watches {
		var err error
		if watches[i], err = NewWatch(slots); err != nil {
			t.Fatal(err)
		}
		defer watches[i].Free()
		all.Add(watches[i])
	}
	all.Remove(watches[1])
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		slot := random.Uint32N(slots)
		all.Changed(slot)
		for _, i := range []int{0, 2} { // the first keeps up, and the last stays nearly full
			if !slices.Contains(twins[i], slot) {
				twins[i] = append(twins[i], slot)
			}
			if random.IntN(1+10*i) == 0 {
				if got := watches[i].Take(); got != twins[i][0] {
					t.Fatalf("took %d, want %d", got, twins[i][0])
				}
				twins[i] = twins[i][1:]
			}
		}
		for i, w := range watches {
			if w.Len() != len(twins[i]) {
				t.Fatalf("%d slots wait in watch %d, want %d", w.Len(), i, len(twins[i]))
			}
		}
	}
}

func TestAReaderNoticesEveryShortRecord(t *testing.T) {
	whole := AppendName(binary.AppendUvarint([]byte{1, 0, 2, 0, 0, 0, 3, 0, 0, 0, 1, 0, 0, 0, 4}, 300), "lan")
	for length := range len(whole) + 1 {
		r := NewReader(whole[:length])
		right := r.Uint8() == 1 && r.Uint16() == 2 && r.Uint32() == 3 && r.Uint64() == 1<<32|4 && r.Uvarint() == 300 && string(r.Name()) == "lan"
		if want := length == len(whole); right != want || r.Sound() != want || r.More() {
			t.Errorf("with %d bytes of %d: right %v, sound %v", length, len(whole), right, r.Sound())
		}
	}
}
