package stream

import (
	"bytes"

	"weft/dataplane/control"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/nodes/stream/window"
)

// stream is a definition at work. Its sinks are those of the latest build.
type stream struct {
	*definition
	hub       *hub
	feed      *feed // or else stage
	stage     Stage
	tables    []tap.Join
	windows   window.Windows // or else waiting
	waiting   window.Queue[*row.Row]
	watermark int64
	counts    counts
	publisher

	spoiledTo int64 // single events up to this time may have lost neighbours
	part      window.Part
	scratch   [2][]byte
}

type counts struct{ Events, Rows, Late, Lost uint64 }

// inlet is where a stream's rows enter another.
type inlet struct {
	*stream
	input int
}

func newStream(b *control.Build, h *hub, d *definition) (s *stream, err error) {
	s = &stream{definition: d, hub: h, tables: d.bindJoins(b.Running), watermark: row.Dawn, spoiledTo: row.Dawn}
	if s.waiting.Less = s.before; d.Windowed {
		s.windows = window.New(&d.window, s.publish)
	}
	if d.source != nil {
		s.feed, err = newFeed(b, s)
	} else {
		s.stage, err = d.operator.Start(b, output{s})
	}
	return s, err
}

func (s *stream) release() {
	if s.feed != nil {
		s.feed.release()
	} else {
		s.stage.Close()
	}
}

// before orders events by time, and then by value, so that the number of workers makes no difference.
func (s *stream) before(a, b *row.Row) bool {
	if a.Time != b.Time {
		return a.Time < b.Time
	}
	s.scratch = [2][]byte{s.input.Append(s.scratch[0][:0], a), s.input.Append(s.scratch[1][:0], b)}
	return bytes.Compare(s.scratch[0], s.scratch[1]) < 0
}

// hold keeps an event of a stream without windows until its turn. A late one has had its turn, and goes at once.
func (s *stream) hold(r *row.Row) {
	switch {
	case !s.window.Having.Hold(r.Values):
	case r.Time < s.watermark:
		s.publish(r)
	case len(s.waiting.Items) >= s.window.Limit:
		output{s}.Lose(r.Time, r.Time)
	default:
		s.waiting.Push(r)
	}
}

func (s *stream) newPart(at int64, keys []row.Value) *window.Part {
	p := &s.part
	*p = window.Part{Key: p.Key[:0], First: at, Last: at, Values: p.Values[:0]}
	for i, v := range keys {
		p.Key = s.Schema[s.Keys[i]].Type.Append(p.Key, v)
	}
	return p
}

func (s *stream) fingerprint(field int, v row.Value) uint64 {
	s.scratch[0] = s.input[field].Type.Append(s.scratch[0][:0], v)
	return window.Fingerprint(s.scratch[0])
}

func (s *stream) add(p *window.Part) {
	switch s.windows.Add(p) {
	case window.Late:
		s.counts.Late++
	case window.Full:
		s.counts.Lost++
		s.spoil(p.First, p.Last)
	case window.Taken:
	}
}

// spoil has the rows of a stretch of time say that they are incomplete, and so those of its readers,
// which cannot tell from the rows that reach them whether one is missing.
func (s *stream) spoil(first, last int64) {
	if s.Windowed {
		s.windows.Spoil(first, last)
		first, last = s.window.RowTimes(first, last)
	} else {
		s.spoiledTo = max(s.spoiledTo, last)
	}
	for _, r := range s.readers {
		r.spoil(first, min(last+r.operator.Reach, row.Doom))
	}
}

func (s *stream) advance(watermark int64) {
	if watermark <= s.watermark {
		return
	}
	if s.watermark = watermark; s.Windowed {
		s.windows.Advance(watermark)
	}
	for len(s.waiting.Items) > 0 && s.waiting.Items[0].Time < watermark {
		r := s.waiting.Pop()
		r.Incomplete = r.Incomplete || r.Time <= s.spoiledTo && s.spoiledTo != row.Doom
		s.publish(r)
	}
	for _, r := range s.readers {
		r.hear(watermark)
	}
}

// hear takes an input's watermark.
func (in inlet) hear(watermark int64) {
	if own := in.stage.Advance(in.input, watermark); own == row.Doom {
		in.advance(own)
	} else if !in.byClock {
		in.advance(own - in.lateness)
	}
}

// end closes all windows.
func (s *stream) end() {
	if s.feed != nil {
		s.feed.advance(row.Doom)
	}
	s.advance(row.Doom)
}

// output implements [Output].
type output struct{ *stream }

func (o output) Emit(r *row.Row) {
	if r = o.joined(r); !o.where.Hold(r.Values) {
		return
	}
	at := max(r.Time, 0)
	if o.counts.Events++; o.byClock {
		at = o.hub.now
	}
	switch {
	case !o.Windowed:
		o.hold(&row.Row{Time: at, Values: r.Values, Revision: r.Revision, Incomplete: r.Incomplete})
		return
	case r.Revision > 0: // the row that it replaces has been counted, and cannot be taken back
		o.Late()
		return
	case r.Incomplete:
		o.spoil(at, at)
	}
	keys := make([]row.Value, 0, maxFields)
	for i := range o.keys {
		keys = append(keys, o.keys[i].Of(r.Values[o.keys[i].Field]))
	}
	p := o.newPart(at, keys)
	for _, a := range o.aggregates {
		switch {
		case a.Field == tap.Ones:
			p.Values = append(p.Values, 1)
		case a.Func == window.Distinct:
			p.Values = append(p.Values, o.fingerprint(a.Field, r.Values[a.Field]))
		default:
			p.Values = append(p.Values, r.Values[a.Field].Number)
		}
	}
	p.Closes = o.until != nil && o.until.Hold(r.Values)
	o.add(p)
}

func (o output) Lose(first, last int64) {
	o.counts.Lost++
	o.spoil(first, last)
}

func (o output) Late()      { o.counts.Late++ }
func (o output) Limit() int { return o.window.Limit }

// relay is the stage of a stream that comes from one other.
type relay struct{ out Output }

func startRelay(_ *control.Build, out Output) (Stage, error) { return relay{out}, nil }

func (r relay) Take(_ int, event *row.Row)         { r.out.Emit(event) }
func (relay) Advance(_ int, watermark int64) int64 { return watermark }
func (relay) Save(b []byte) []byte                 { return b }
func (relay) Load([]byte) error                    { return nil }
func (relay) Close()                               {}
