package vector

import (
	"slices"
	"testing"
)

func TestFirstRows(t *testing.T) {
	for n := range Size + 1 {
		m := FirstRows(n)
		for r := range Size {
			if m.Has(Row(r)) != (r < n) {
				t.Fatalf("the first %d rows are %x", n, m)
			}
		}
		if m.Count() != n || m.Empty() != (n == 0) || len(m.List(new([Size]Row))) != n {
			t.Fatalf("the first %d rows count as %d", n, m.Count())
		}
	}
}

func TestJoinedMasksListInArrivalOrder(t *testing.T) {
	random := seeded()
	for range 500 {
		var halves [2]Mask
		var rows []Row
		for range 1 + random.IntN(1<<random.IntN(9)) {
			r := Row(random.Uint32())
			halves[random.IntN(2)].Add(r)
			rows = append(rows, r)
		}
		slices.Sort(rows)
		rows = slices.Compact(rows)
		m := &halves[0]
		m.Join(&halves[1])
		if got := m.List(new([Size]Row)); !slices.Equal(got, rows) || m.First() != rows[0] || m.Count() != len(rows) || m.Empty() {
			t.Fatalf("got %v from %d, want %v", got, m.First(), rows)
		}
	}
}
