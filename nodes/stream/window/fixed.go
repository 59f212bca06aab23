package window

import (
	"cmp"
	"maps"
	"slices"

	"weft/nodes/stream/row"
)

// fixed is windows that start at every multiple of Every. It keeps panes, so that an event is added
// once however many windows it is in.
type fixed struct {
	common
	pane      int64
	panes     []*pane             // in order
	revisions map[int64]*revision // by the end of a window
}

type pane struct {
	start  int64
	groups map[string]totals
	weight int
}

type revision struct {
	number  uint32
	changed map[string]bool // groups that have had late events since
}

// endAfter returns the first time after t at which a window ends.
func (f *fixed) endAfter(t int64) int64 {
	into := (t - f.Size) % f.Every
	if into < 0 {
		into += f.Every
	}
	return t - into + f.Every
}

// lastEnd returns the end of the last window that holds t.
func (f *fixed) lastEnd(t int64) int64 { return f.endAfter(t+f.Size) - f.Every }

// Closes reports whether a fixed window ends after one watermark and by another.
func (s *Spec) Closes(after, by int64) bool {
	return (&fixed{common: common{Spec: s}}).endAfter(after) <= by
}

// RowTimes returns the span of the times of the rows that events within a stretch of time would make.
func (s *Spec) RowTimes(first, last int64) (earliest, latest int64) {
	if s.Kind == Session {
		return first, min(last+s.Size-1, row.Doom)
	}
	f := &fixed{common: common{Spec: s}}
	return f.endAfter(first) - 1, min(f.lastEnd(last)-1, row.Doom)
}

func (f *fixed) find(start int64) (int, bool) {
	return slices.BinarySearchFunc(f.panes, start, func(p *pane, t int64) int { return cmp.Compare(p.start, t) })
}

func (f *fixed) Add(part *Part) Outcome {
	start, horizon := part.First-part.First%f.pane, f.watermark-f.Revise
	if f.lastEnd(start) <= horizon {
		return Late
	} else if f.endAfter(start) <= horizon && len(f.revisions) > 0 { // it must not slip into those that it is too late for
		f.revise(f.watermark)
	}
	at, known := f.find(start)
	var t totals
	if known {
		t = f.panes[at].groups[string(part.Key)]
	}
	if f.held >= f.Limit && (t == nil || slices.Contains(f.Funcs, Distinct) && f.held >= 2*f.Limit) {
		f.Spoil(start, start+f.pane-1)
		return Full
	} else if !known {
		f.panes = slices.Insert(f.panes, at, &pane{start: start, groups: map[string]totals{}})
	}
	p, grown := f.panes[at], 0
	if t == nil {
		t, grown = newTotals(f.Funcs), 1
		p.groups[string(part.Key)] = t
	}
	grown += t.add(f.Funcs, part.Values)
	p.weight, f.held = p.weight+grown, f.held+grown
	for end := f.endAfter(max(start, horizon)); end <= f.watermark && end <= f.lastEnd(start); end += f.Every {
		if f.revisions[end] == nil {
			f.revisions[end] = &revision{changed: map[string]bool{}}
		}
		f.revisions[end].changed[string(part.Key)] = true
	}
	if f.endAfter(start) <= horizon {
		return Late
	}
	return Taken
}

func (f *fixed) Advance(watermark int64) {
	if watermark <= f.watermark {
		return
	}
	due := f.revisionsDue()
	revise := watermark >= due
	if revise && len(f.revisions) > 0 {
		f.Advance(due - 1)
		f.revise(watermark)
	}
	for end := f.next(f.watermark); end <= watermark; end = f.next(end) {
		f.rows(end, nil, f.emit)
	}
	f.watermark = watermark
	for (revise || f.Revise == 0) && len(f.panes) > 0 && f.lastEnd(f.panes[0].start) <= watermark-f.Revise {
		f.held -= f.panes[0].weight
		f.panes[0], f.panes = nil, f.panes[1:]
	}
}

// next returns the end of the first window that ends after a time and has events, or more than Doom.
func (f *fixed) next(after int64) int64 {
	end := f.endAfter(after)
	from := end - f.Size
	if f.Kind == Sliding {
		from = end - f.Every
	}
	at, _ := f.find(from)
	if at == len(f.panes) {
		return row.Doom + 1
	}
	return max(end, f.endAfter(f.panes[at].start))
}

func (f *fixed) revise(watermark int64) {
	for _, end := range slices.Sorted(maps.Keys(f.revisions)) {
		v := f.revisions[end]
		if len(v.changed) > 0 {
			v.number++
			f.rows(end, v.changed, func(r *row.Row) {
				r.Revision = v.number
				f.emit(r)
			})
		}
		if clear(v.changed); end <= watermark-f.Revise {
			delete(f.revisions, end)
		}
	}
}

func (f *fixed) Peek(show func(*row.Row)) { f.rows(f.next(f.watermark), nil, show) }
