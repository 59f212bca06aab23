package stream

import (
	"cmp"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/nodes/stream/window"
)

// Port is one stream's way in from a [Source], in one build.
type Port struct {
	Stream string
	// Filter is the words of `where` that the source must apply itself.
	Filter []string

	build *control.Build
	feed  *feed
}

// Tap returns what takes events on a worker. It is the same in every build that has the stream.
func (p *Port) Tap(worker int) *tap.Tap { return p.feed.taps[worker] }

// Name says what the numbers in a text field stand for. An empty name keeps that of earlier builds.
func (p *Port) Name(field int, names []string) {
	plan := p.feed.plan
	before := plan.Names.Load()
	all := slices.Clone(*before)
	all[field] = slices.Clone(names)
	for i, old := range (*before)[field] {
		if i == len(all[field]) {
			all[field] = append(all[field], "")
		}
		all[field][i] = cmp.Or(all[field][i], old)
	}
	plan.Names.Store(&all)
	p.build.OnAbort(func() { plan.Names.Store(before) })
}

// feed brings a source's events from the workers to a stream.
type feed struct {
	*stream
	plan     *tap.Plan
	taps     []*tap.Tap  // by worker
	trays    []*tap.Tray // all of them
	spare    *tap.Tray
	inTrays  uint64 // events
	pressing bool
	reached  int64 // by all workers
	// Whether a late event's window is still open depends on when it was seen, and not on when trays are swapped.
	stragglers []tap.Entry
}

func newFeed(b *control.Build, s *stream) (*feed, error) {
	f := &feed{stream: s, plan: s.tapPlan()}
	f.plan.Joins, f.plan.Trailing = s.tables, s.source.Trailing && !s.byClock
	for worker := range b.Engine.Workers() + 1 {
		tray, err := tap.NewTray(f.plan)
		if err != nil {
			f.release()
			return nil, err
		}
		if f.trays, f.spare = append(f.trays, tray), tray; worker < b.Engine.Workers() {
			t := tap.New(f.plan, tray, b.Seed)
			t.Hurry, f.taps = func() { s.hub.hurry(worker) }, append(f.taps, t)
		}
	}
	return f, nil
}

// tapPlan has a worker tell apart the values that are to be counted as distinct. For a session it
// also keeps the first and the last time.
func (q *query) tapPlan() *tap.Plan {
	p := &tap.Plan{Schema: q.input, Where: q.where, Until: q.until, Keys: slices.Clone(q.keys), Lateness: q.lateness, ByClock: q.byClock}
	p.Names.Store(new(make([][]string, len(q.input))))
	if q.window.Kind == window.None {
		for field := range q.input {
			p.Keys = append(p.Keys, tap.Key{Field: field})
		}
		return p
	}
	for _, a := range q.aggregates {
		if a.Func == window.Distinct {
			p.Keys = append(p.Keys, tap.Key{Field: a.Field})
		} else {
			p.Totals = append(p.Totals, a)
		}
	}
	if q.window.Kind == window.Session {
		p.Totals = append(p.Totals, tap.Total{Func: window.Min}, tap.Total{Func: window.Max})
	}
	if q.until == nil {
		p.Pane = q.window.Pane()
	}
	return p
}

func (f *feed) release() {
	for _, tray := range f.trays {
		tray.Free()
	}
}

// look runs on each worker in turn.
func (f *feed) look(w *dataplane.Worker) {
	if w.Index() == 0 {
		f.reached, f.inTrays = row.Doom, 0
	}
	t := f.taps[w.Index()]
	f.pressing, f.reached = t.Pressing() || f.pressing, min(f.reached, t.Reached(w.Now()))
	f.inTrays += t.Events()
}

// due reports whether the trays must be emptied before the stream can move on.
func (f *feed) due() bool {
	return f.pressing || f.window.Kind == window.Session || f.Windowed && f.window.Closes(f.watermark, f.reached-f.lateness)
}

func (f *feed) collect(visit visitor) {
	f.pressing, f.inTrays = false, 0
	for worker, t := range f.taps {
		visit(worker, func(*dataplane.Worker) { f.spare = t.Swap(f.spare) })
		events, loss := f.spare.Empty(func(e *tap.Entry) {
			if e.Seen == 0 {
				f.take(e)
			} else {
				f.stragglers = append(f.stragglers, tap.Entry{Time: e.Time, Seen: e.Seen, Keys: slices.Clone(e.Keys), Totals: slices.Clone(e.Totals), Closes: e.Closes})
			}
		})
		if f.counts.Events += events; loss.Events > 0 {
			f.counts.Lost += loss.Events
			f.spoil(loss.First, loss.Last)
		}
	}
}

func (f *feed) take(e *tap.Entry) {
	if !f.Windowed {
		f.hold(&row.Row{Time: e.Time, Values: slices.Clone(e.Keys)})
		return
	}
	p, keys, totals := f.newPart(e.Time, e.Keys[:len(f.keys)]), e.Keys[len(f.keys):], e.Totals
	for _, a := range f.aggregates {
		if a.Func == window.Distinct {
			p.Values, keys = append(p.Values, f.fingerprint(a.Field, keys[0])), keys[1:]
		} else {
			p.Values, totals = append(p.Values, totals[0]), totals[1:]
		}
	}
	if p.Closes = e.Closes; len(totals) > 0 {
		p.First, p.Last = int64(totals[0]), int64(totals[1])
	}
	f.add(p)
}

func (f *feed) advance(now int64) {
	slices.SortStableFunc(f.stragglers, func(a, b tap.Entry) int {
		return cmp.Or(cmp.Compare(a.Seen, b.Seen), cmp.Compare(a.Time, b.Time), slices.CompareFunc(a.Keys, b.Keys, row.Value.Compare))
	})
	for ; len(f.stragglers) > 0 && f.stragglers[0].Seen < now; f.stragglers = f.stragglers[1:] {
		f.stream.advance(f.stragglers[0].Seen - f.lateness)
		f.take(&f.stragglers[0])
	}
	if now == row.Doom {
		f.stream.advance(now)
	} else {
		f.stream.advance(now - f.lateness)
	}
}
