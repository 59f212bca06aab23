// Package window gathers events, or sums of them, into windows, and makes rows of those that a
// watermark has passed. It knows no worker, and time is an argument.
package window

import (
	"cmp"
	"slices"

	"weft/nodes/stream/row"
	"weft/vector/record"
)

// Kind is a kind of window.
type Kind uint8

// The kinds. A tumbling window is one that hops by its size.
const (
	None Kind = iota
	Hopping
	Sliding // hopping, with rows only for groups that had an event in the last hop
	Session
)

// Spec describes windows. Times are in nanoseconds.
type Spec struct {
	Kind        Kind
	Size, Every int64 // a session's size is its gap
	Revise      int64 // how long a closed window takes late events
	Funcs       []Func
	// Schema is that of the rows: start, end, Keys fields of the group, and those of the Funcs.
	Schema      row.Schema
	Keys        int
	Having      row.Conditions
	Top, Ranked int // if Top is set, only so many rows of a window are made: those greatest in the field Ranked
	Limit       int // on the groups held
}

// Pane returns the length of the stretches of time, counted from 1970, within which events may be
// summed beforehand.
func (s *Spec) Pane() int64 {
	if s.Kind == Session {
		return s.Size
	}
	return GCD(s.Size, s.Every)
}

// GCD returns the greatest common divisor.
func GCD(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Part is one event, or the sum of some that share a group and a pane. A window keeps nothing of it.
type Part struct {
	Key         []byte // the group's values, by [row.Type.Append]
	First, Last int64
	Values      []uint64 // one for each Func; for Distinct, a [Fingerprint]
	Closes      bool     // it ends its session
}

// Outcome is what became of a part.
type Outcome uint8

// The outcomes.
const (
	Taken Outcome = iota
	Late          // a window that it belongs to has closed, and will not be revised
	Full          // there was no room
)

// Windows holds the open windows of one stream.
type Windows interface {
	Add(*Part) Outcome
	// Spoil marks the windows that overlap a stretch of time as incomplete.
	Spoil(first, last int64)
	// Advance closes those that end by the watermark.
	Advance(watermark int64)
	// Peek shows what the next rows would be, if no more events came.
	Peek(show func(*row.Row))
	// Held returns how much of the limit is in use.
	Held() int
	Save(b []byte) []byte
	// Load is for windows that have had no event.
	Load(*record.Reader)
}

// New makes windows that give their rows to emit, in order of time.
func New(s *Spec, emit func(*row.Row)) Windows {
	c := common{Spec: s, emit: emit, watermark: row.Dawn}
	if s.Kind == Session {
		return newSessions(c)
	}
	return &fixed{common: c, pane: s.Pane(), revisions: map[int64]*revision{}}
}

type common struct {
	*Spec
	emit      func(*row.Row)
	watermark int64
	held      int
	spoiled   []span // in order, and apart
}

type span struct{ first, last int64 }

// maxSpans bounds the stretches that are remembered. Beyond it, the oldest two count as one.
const maxSpans = 64

func (c *common) Held() int { return c.held }

func (c *common) Spoil(first, last int64) {
	c.spoiled = slices.DeleteFunc(c.spoiled, func(s span) bool {
		overlaps := s.first <= last+1 && first <= s.last+1
		if overlaps {
			first, last = min(first, s.first), max(last, s.last)
		}
		return overlaps
	})
	at, _ := slices.BinarySearchFunc(c.spoiled, first, func(s span, t int64) int { return cmp.Compare(s.first, t) })
	if c.spoiled = slices.Insert(c.spoiled, at, span{first, last}); len(c.spoiled) > maxSpans {
		c.spoiled[1].first, c.spoiled = c.spoiled[0].first, c.spoiled[1:]
	}
}

func (c *common) values(values []row.Value, start, end int64, key string, t totals) []row.Value {
	values = append(values, row.OfTime(start), row.OfTime(end))
	fields := record.NewReader([]byte(key))
	for _, f := range c.Schema[2 : 2+c.Keys] {
		values = append(values, f.Type.Read(&fields))
	}
	return t.appendValues(values, c.Funcs)
}

func (c *common) row(start, end int64, key string, t totals) *row.Row {
	r := &row.Row{Time: end - 1, Values: c.values(make([]row.Value, 0, len(c.Schema)), start, end, key, t)}
	r.Incomplete = slices.ContainsFunc(c.spoiled, func(s span) bool { return s.first < end && s.last >= start })
	return r
}

// revisionsDue returns the watermark at which revisions are next made. They come on whole seconds, so
// that a burst of late events makes few, and how the watermark moves makes no difference.
func (c *common) revisionsDue() int64 {
	const second = 1e9
	return (c.watermark/second + 1) * second
}
