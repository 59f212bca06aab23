package window

import (
	"cmp"
	"maps"
	"slices"

	"weft/nodes/stream/row"
)

// sessions puts parts in order of time first, so that each group has one open session at most.
type sessions struct {
	common
	early   Queue[*Part]
	groups  map[string][]*session // in order; all but the last are closed
	agenda  Queue[appointment]    // one for each session
	changed []*session
}

type session struct {
	key        string
	start, end int64
	totals     totals
	revision   uint32
	// ended is set by an event that ends it, closed once it has had a row, and stale by a late event after that.
	ended, closed, stale bool
}

// appointment is the earliest that a session may have to be closed, or forgotten.
type appointment struct {
	at int64
	*session
}

func newSessions(c common) *sessions {
	s := &sessions{common: c, groups: map[string][]*session{}}
	s.early.Less = func(a, b *Part) bool { return a.First < b.First || a.First == b.First && !a.Closes && b.Closes }
	s.agenda.Less = func(a, b appointment) bool { return a.at < b.at || a.at == b.at && a.key < b.key }
	return s
}

func (s *sessions) Add(p *Part) Outcome {
	switch {
	case p.First < s.watermark:
		return s.addLate(p)
	case s.held >= s.Limit:
		s.Spoil(p.First-s.Size, p.Last+s.Size) // it might have joined two sessions
		return Full
	}
	s.early.Push(&Part{slices.Clone(p.Key), p.First, p.Last, slices.Clone(p.Values), p.Closes})
	s.held++
	return Taken
}

// addLate counts an event in the session that it falls within. It moves no session's bounds.
func (s *sessions) addLate(p *Part) Outcome {
	for _, x := range s.groups[string(p.Key)] {
		if x.start <= p.First && p.First < x.end {
			if s.held += x.totals.add(s.Funcs, p.Values); x.closed && !x.stale {
				x.stale, s.changed = true, append(s.changed, x)
			}
			return Taken
		}
	}
	return Late
}

func (s *sessions) Advance(watermark int64) {
	if watermark <= s.watermark {
		return
	}
	if due := s.revisionsDue(); watermark >= due && len(s.changed) > 0 {
		s.Advance(due - 1)
		for _, x := range s.changed {
			x.revision, x.stale = x.revision+1, false
			s.show(x, s.emit)
		}
		s.changed = nil
	}
	for len(s.early.Items) > 0 && s.early.Items[0].First < watermark {
		p := s.early.Pop()
		s.keep(p.First)
		s.join(p)
	}
	s.keep(watermark)
	s.watermark = watermark
}

func (s *sessions) join(p *Part) {
	var x *session
	if all := s.groups[string(p.Key)]; len(all) > 0 && !all[len(all)-1].closed {
		x = all[len(all)-1]
		s.held--
	} else {
		x = &session{key: string(p.Key), start: p.First, totals: newTotals(s.Funcs)}
		s.groups[x.key] = append(all, x)
		s.agenda.Push(appointment{p.First + s.Size, x})
	}
	s.held += x.totals.add(s.Funcs, p.Values)
	if x.end = max(x.end, p.Last+s.Size); p.Closes {
		if x.end = p.Last + 1; !x.ended {
			s.agenda.Push(appointment{x.end, x})
		}
		x.ended = true
	}
}

// keep keeps the appointments up to a time.
func (s *sessions) keep(until int64) {
	for len(s.agenda.Items) > 0 && s.agenda.Items[0].at <= until {
		a := s.agenda.Pop()
		switch x := a.session; {
		case x.totals == nil: // one that an event ended had two
		case !x.closed && a.at >= x.end:
			x.closed = true
			s.show(x, s.emit)
			fallthrough
		case x.closed && a.at < x.end+s.Revise:
			s.agenda.Push(appointment{x.end + s.Revise, x})
		case !x.closed:
			s.agenda.Push(appointment{x.end, x})
		default:
			s.forget(x)
		}
	}
}

func (s *sessions) forget(x *session) {
	if x.stale {
		x.revision++
		s.show(x, s.emit)
	}
	s.held, x.totals = s.held-x.totals.weight(), nil
	if s.groups[x.key] = slices.DeleteFunc(s.groups[x.key], func(y *session) bool { return y == x }); len(s.groups[x.key]) == 0 {
		delete(s.groups, x.key)
	}
}

func (s *sessions) show(x *session, emit func(*row.Row)) {
	if x.totals == nil {
		return
	}
	if r := s.row(x.start, x.end, x.key, x.totals); s.Having.Hold(r.Values) {
		r.Revision = x.revision
		emit(r)
	}
}

func (s *sessions) Peek(show func(*row.Row)) {
	all := slices.Concat(slices.Collect(maps.Values(s.groups))...)
	slices.SortFunc(all, func(a, b *session) int { return cmp.Compare(a.key, b.key) })
	for _, x := range all {
		if !x.closed {
			s.show(x, show)
		}
	}
}
