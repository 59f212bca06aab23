package window

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"weft/nodes/stream/row"
)

// result is a group that is to have a row. Its numbers spare a sort from following pointers.
type result struct {
	rank, head uint64
	key        string
	totals     totals
}

// rows makes the rows of a window: of the given groups, if there are any and no ranking depends on the
// rest. They are in the order of their rank, and then of their groups.
func (f *fixed) rows(end int64, only map[string]bool, emit func(*row.Row)) {
	var results []result
	var values []row.Value
	for key, t := range f.groups(end, only) {
		r := result{key: key, totals: t}
		if f.Having != nil || f.Top > 0 {
			if values = f.values(values[:0], end-f.Size, end, key, t); !f.Having.Hold(values) {
				continue
			} else if f.Top > 0 {
				r.rank = values[f.Ranked].Number
			}
		}
		var head [8]byte
		copy(head[:], key)
		r.head = binary.BigEndian.Uint64(head[:])
		if results = append(results, r); f.Top > 0 && len(results) >= 2*f.Top+1024 {
			results = f.order(results)
		}
	}
	for _, r := range f.order(results) {
		emit(f.row(end-f.Size, end, r.key, r.totals))
	}
}

func (f *fixed) order(results []result) []result {
	slices.SortFunc(results, func(a, b result) int {
		if order := cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(a.head, b.head)); order != 0 {
			return order
		}
		return strings.Compare(a.key, b.key)
	})
	if f.Top > 0 {
		return results[:min(len(results), f.Top)]
	}
	return results
}

// groups yields each group of a window with its totals.
func (f *fixed) groups(end int64, only map[string]bool) iter.Seq2[string, totals] {
	first, _ := f.find(end - f.Size)
	last, _ := f.find(end)
	panes, sums := f.panes[first:last], map[string]totals{}
	switch whole := only == nil || f.Top > 0; {
	case len(panes) == 0, f.Kind == Sliding && panes[len(panes)-1].start < end-f.Every:
	case whole && len(panes) == 1:
		sums = panes[0].groups
	case whole && f.Kind == Hopping:
		for _, p := range panes {
			for key, t := range p.groups {
				f.addTo(sums, key, t)
			}
		}
	case whole:
		f.gather(sums, maps.Keys(panes[len(panes)-1].groups), panes)
	default:
		f.gather(sums, maps.Keys(only), panes)
	}
	return maps.All(sums)
}

func (f *fixed) gather(sums map[string]totals, keys iter.Seq[string], panes []*pane) {
	for key := range keys {
		if f.Kind == Sliding && panes[len(panes)-1].groups[key] == nil {
			continue
		}
		for _, p := range panes {
			if t := p.groups[key]; t != nil {
				f.addTo(sums, key, t)
			}
		}
	}
}

func (f *fixed) addTo(sums map[string]totals, key string, t totals) {
	sum := sums[key]
	if sum == nil {
		sum = newTotals(f.Funcs)
		sums[key] = sum
	}
	sum.merge(f.Funcs, t)
}
