package match

import (
	"bytes"
	"container/list"
	"time"

	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/window"
)

// maxPartners bounds the pairs that one row makes with earlier ones, which for a busy key grow as its square.
const maxPartners = 1000

// stage puts the rows of both inputs in one order of time, and so needs to remember only those of the last stretch.
type stage struct {
	*pattern
	out       stream.Output
	sides     [2]side
	watermark int64 // the lesser of the inputs'
	heard     int64 // the latest time that either input is known to have reached
	resumed   bool  // it has been loaded, and not advanced since
	blindTo   int64 // the end of the latest time for which weft was down
	scratch   [2][]byte
}

// side is one input. Each has a limit of its own, so that a flood of A cannot crowd out the B that answers them.
type side struct {
	watermark int64
	early     window.Queue[*row.Row]     // those that await their turn
	open      list.List                  // of the *row.Row that may yet meet another, oldest first
	byKey     map[string][]*list.Element // the same
}

func (s *side) held() int { return len(s.early.Items) + s.open.Len() }

func rowOf(e *list.Element) *row.Row { return e.Value.(*row.Row) }

func newStage(p *pattern, out stream.Output) *stage {
	s := &stage{pattern: p, out: out, watermark: row.Dawn, heard: row.Dawn, blindTo: row.Dawn}
	for i := range s.sides {
		s.sides[i].watermark, s.sides[i].byKey = row.Dawn, map[string][]*list.Element{}
		s.sides[i].early.Less = func(a, b *row.Row) bool {
			if a.Time != b.Time {
				return a.Time < b.Time
			}
			s.scratch = [2][]byte{p.inputs[i].Append(s.scratch[0][:0], a), p.inputs[i].Append(s.scratch[1][:0], b)}
			return bytes.Compare(s.scratch[0], s.scratch[1]) < 0
		}
	}
	return s
}

// Take refuses a late row even if the other input is further behind, so that results do not depend on that.
func (s *stage) Take(input int, r *row.Row) {
	switch side := &s.sides[input]; {
	case r.Time < side.watermark || r.Revision > 0:
		s.out.Late()
	case side.held() >= s.out.Limit():
		s.out.Lose(r.Time, r.Time+s.within)
	default:
		side.early.Push(r)
	}
}

func (s *stage) Advance(input int, watermark int64) int64 {
	if s.sides[input].watermark = max(s.sides[input].watermark, watermark); watermark != row.Doom {
		if s.resumed && watermark > s.heard+int64(time.Second) {
			s.blindTo = watermark
		}
		s.heard, s.resumed = max(s.heard, watermark), s.resumed && watermark <= s.heard
	}
	s.watermark = min(s.sides[0].watermark, s.sides[1].watermark)
	for next := s.next(); next >= 0; next = s.next() {
		r := s.sides[next].early.Pop()
		s.heard = max(s.heard, r.Time)
		s.expire(r.Time)
		s.meet(next, r)
	}
	s.expire(s.watermark)
	return s.watermark
}

// next returns the input whose turn it is, or -1. At one instant A comes before B, unless a row would so follow itself.
func (s *stage) next() int {
	next, at, order := -1, s.watermark, [2]int{0, 1}
	if s.itself {
		order = [2]int{1, 0}
	}
	for _, input := range order {
		if early := s.sides[input].early.Items; len(early) > 0 && early[0].Time < at {
			next, at = input, early[0].Time
		}
	}
	return next
}

// key lasts until the scratch is used again.
func (s *stage) key(input int, r *row.Row) []byte {
	key := s.scratch[0][:0]
	for _, field := range s.keys[input] {
		key = s.inputs[input][field].Type.Append(key, r.Values[field])
	}
	s.scratch[0] = key
	return key
}

func (s *stage) meet(input int, r *row.Row) {
	key, other := s.key(input, r), &s.sides[1-input]
	partners := other.byKey[string(key)]
	if s.kind != with && input == 1 {
		delete(other.byKey, string(key))
		for _, e := range partners {
			if other.open.Remove(e); s.kind == then {
				s.out.Emit(s.row(rowOf(e), r))
			}
		}
		return
	}
	s.remember(input, r)
	if len(partners) > maxPartners {
		partners = partners[len(partners)-maxPartners:]
		s.out.Lose(r.Time, r.Time)
	}
	for _, e := range partners {
		pair := [2]*row.Row{r, r}
		if pair[1-input] = rowOf(e); !s.itself || pair[0].ID != pair[1].ID {
			s.out.Emit(s.row(pair[0], pair[1]))
		}
	}
}

func (s *stage) remember(input int, r *row.Row) {
	side, key := &s.sides[input], string(s.key(input, r))
	side.byKey[key] = append(side.byKey[key], side.open.PushBack(r))
}

// expire forgets the rows that nothing from a time on can meet.
func (s *stage) expire(now int64) {
	for input := range s.sides {
		side := &s.sides[input]
		for e := side.open.Front(); e != nil && rowOf(e).Time+s.within < now; e = side.open.Front() {
			side.open.Remove(e)
			key := string(s.key(input, rowOf(e)))
			if side.byKey[key] = side.byKey[key][1:]; len(side.byKey[key]) == 0 {
				delete(side.byKey, key)
			}
			if s.kind == without {
				r := s.row(rowOf(e), nil)
				// Its B had no fair chance if weft was down meanwhile, or if the inputs ended before its time was up.
				r.Incomplete = r.Incomplete || rowOf(e).Time < s.blindTo || r.Time >= s.heard
				s.out.Emit(r)
			}
		}
	}
}

// Held implements [stream.Holder].
func (s *stage) Held() int { return max(s.sides[0].held(), s.sides[1].held()) }

func (*stage) Close() {}
