package stream

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"weft/cli/command"
	"weft/nodes/stream/row"
)

// A daemon keeps so many of each stream's rows to be shown, and a replay so many.
const recentRows, replayedRows = 10_000, 1_000_000

// publisher is where a stream's rows go.
type publisher struct {
	outlets   []*outlet
	readers   []inlet
	recent    []*row.Row
	unflushed bool
	cutAt     int64 // when its windows were closed early, or 0

	// Events that are alike, even in their time, are told apart by how many came before.
	alike   map[row.ID]uint64
	alikeAt int64
	text    []byte
}

// outlet is an open sink.
type outlet struct {
	Sink
	words   []string
	failure error
}

type nowhere struct{}

func (nowhere) Take(*row.Row) {}
func (nowhere) Flush() error  { return nil }
func (nowhere) Close() error  { return nil }

func (s *stream) publish(r *row.Row) {
	r.ID, s.unflushed = s.identify(r), true
	s.counts.Rows++
	if s.recent = append(s.recent, r); len(s.recent) > replayedRows || len(s.recent) > recentRows && !s.hub.offline {
		s.recent[0], s.recent = nil, s.recent[1:]
	}
	for _, o := range s.outlets {
		o.Take(r)
	}
	for _, in := range s.readers {
		in.stage.Take(in.input, r)
	}
}

// identify leaves a window's aggregates out, since after a kill its row may be made again from fewer events.
func (s *stream) identify(r *row.Row) row.ID {
	fields := s.Schema
	if s.Windowed {
		fields = fields[:2+len(s.Keys)]
	}
	s.text = fields.Append(append(s.text[:0], s.identity[:]...), &row.Row{Time: r.Time, Values: r.Values, Revision: r.Revision})
	if s.Windowed && s.cutAt != 0 && r.Incomplete { // if the stream comes back, the rest of the window is no duplicate
		s.text = binary.BigEndian.AppendUint64(s.text, uint64(s.cutAt))
	}
	sum := sha256.Sum256(s.text)
	id := row.ID(sum[:])
	if s.Windowed {
		return id
	}
	if s.alike == nil || r.Time > s.alikeAt || len(s.alike) > s.window.Limit {
		s.alike, s.alikeAt = map[row.ID]uint64{}, r.Time
	}
	s.alike[id]++
	binary.BigEndian.PutUint64(sum[8:], binary.BigEndian.Uint64(sum[8:])+s.alike[id]+uint64(s.alikeAt-r.Time)<<20)
	return row.ID(sum[:])
}

// flush logs only the start and the end of a sink's trouble.
func (s *stream) flush() (failures error) {
	for _, o := range s.outlets {
		if !s.unflushed && o.failure == nil {
			continue
		}
		err := o.Flush()
		if err != nil {
			err = fmt.Errorf("stream %s to %s: %w", s.Name, o.words[0], err)
		}
		if err != nil && o.failure == nil {
			s.hub.log.Error("a stream cannot deliver its rows; traffic goes on", "cause", err)
		} else if err == nil && o.failure != nil {
			s.hub.log.Info("a stream is delivering its rows again", "stream", s.Name, "to", command.Join(o.words))
		}
		o.failure, failures = err, errors.Join(failures, err)
	}
	s.unflushed = false
	return failures
}

func (s *stream) closeOutlets(except []*outlet) {
	_ = s.flush() // it has been logged
	for _, o := range s.outlets {
		if slices.Contains(except, o) {
			continue
		} else if err := o.Close(); err != nil {
			s.hub.log.Error("a stream's sink did not close cleanly", "stream", s.Name, "to", command.Join(o.words), "cause", err)
		}
	}
}
