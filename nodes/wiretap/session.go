package wiretap

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/vector"
)

// A worker fills one tray while the reader empties another.
const trayBytes, trayCopies, swapEvery = 4 << 20, 16 << 10, 20 * time.Millisecond

// copied is one packet.
type copied struct {
	frame        []byte
	length       uint32 // on the wire
	time         int64
	node, reason string
	at           vector.Interface
	direction    direction
}

type tray struct {
	copies []copied
	bytes  []byte
	lost   uint64 // for lack of room
}

func newTray() *tray {
	return &tray{copies: make([]copied, 0, trayCopies), bytes: make([]byte, 0, trayBytes)}
}

// session is one capture.
type session struct {
	call           *control.Call
	places         []place
	filter         *filter.Packets
	count, snaplen int
	duration       time.Duration
	filling        []*tray // by worker, which alone touches it
}

// copier returns what a worker does at a place.
func (s *session) copier(p *place, worker int) func(*dataplane.Batch, []dataplane.Row, string, string) {
	narrow := s.filter.Selector()
	return func(b *dataplane.Batch, rows []dataplane.Row, node, reason string) {
		t := s.filling[worker]
		for _, r := range narrow(&b.Vector, rows) {
			at, frame := p.interfaceOf(b, r), b.Frame(r)
			kept := frame[:min(len(frame), s.snaplen)]
			switch {
			case p.only != nil && at != p.only.ID:
			case len(t.copies) == cap(t.copies) || len(t.bytes)+len(kept) > cap(t.bytes):
				t.lost++
			default:
				t.bytes = append(t.bytes, kept...)
				t.copies = append(t.copies, copied{t.bytes[len(t.bytes)-len(kept):], uint32(len(frame)) + b.Cut[r], b.Now, node, reason, at, p.direction})
			}
		}
	}
}

// stream shows use what has been copied, batch by batch, and how many copies were lost since the
// last. The first batch is empty, and comes once the capture is under way.
func (s *session) stream(use func(copies []copied, lost uint64) error) error {
	engine, ctx := s.call.System.Engine, s.call.Context
	if !engine.Threaded() {
		return errors.New("a capture needs a running daemon; in a replay, use --out or --trace")
	}
	var spare []*tray
	for range engine.Workers() {
		s.filling, spare = append(s.filling, newTray()), append(spare, newTray())
	}
	for i := range s.places {
		p := &s.places[i]
		p.New = func(worker int) func(*dataplane.Batch, []dataplane.Row, string, string) { return s.copier(p, worker) }
		detach, err := engine.Attach(&p.Probe)
		if err != nil {
			return err
		}
		defer detach()
	}
	if s.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.duration)
		defer cancel()
	}
	var copies []copied
	err := use(nil, 0)
	for s.count > 0 && ctx.Err() == nil && err == nil {
		if len(copies) < trayCopies/16 {
			time.Sleep(swapEvery)
		}
		var lost uint64
		copies, lost = s.collect(spare, copies[:0])
		if len(copies) >= s.count { // what came after that was not wanted
			copies, lost = copies[:s.count], 0
		}
		s.count, err = s.count-len(copies), use(copies, lost)
	}
	return err
}

// collect swaps the workers' trays for the spare ones, and merges what they held.
func (s *session) collect(spare []*tray, copies []copied) (_ []copied, lost uint64) {
	for i, t := range spare {
		*t = tray{copies: t.copies[:0], bytes: t.bytes[:0]}
		s.call.System.Engine.Visit(i, func(*dataplane.Worker) { s.filling[i], spare[i] = t, s.filling[i] })
		copies, lost = append(copies, spare[i].copies...), lost+spare[i].lost
	}
	if len(spare) > 1 {
		slices.SortStableFunc(copies, func(a, b copied) int { return cmp.Compare(a.time, b.time) })
	}
	return copies, lost
}
