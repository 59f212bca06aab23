package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector/record"
)

// slotsPerVisit keeps a worker from its packets for some tens of microseconds.
const slotsPerVisit = 512

// ErrReplaced means that a table has come, gone or been resized, so that only a new stream can go on.
var ErrReplaced = errors.New("a table has been replaced")

// Clock gives the time in nanoseconds. Downtime is measured by it, so a daemon's is the wall clock.
type Clock func() int64

// Exporter writes one stream. One goroutine at a time may use it.
type Exporter struct {
	system   *control.System
	clock    Clock
	declared int // how many kinds there were
	sources  []*source
	deferred bool
	begun    bool
	frame    []byte
}

// source is one worker's table of one kind.
type source struct {
	control.Lasting
	worker  int
	watches *record.Watches // nil if the worker has no such table
	watch   *record.Watch
	begun   bool
}

// NewExporter starts to follow a system's state, perhaps the fleeting kinds too.
func NewExporter(system *control.System, clock Clock, fleeting bool) (*Exporter, error) {
	all := kinds(system.Language().Features())
	e := &Exporter{system: system, clock: clock, declared: len(all), frame: make([]byte, 0, frameHeaderLen+maxFrame)}
	for _, kind := range slices.DeleteFunc(all, func(kind control.Lasting) bool { return kind.Fleeting && !fleeting }) {
		for worker := range system.Engine.Workers() {
			s := &source{Lasting: kind, worker: worker}
			if err := s.follow(system.Engine); err != nil {
				e.Close()
				return nil, err
			}
			e.sources = append(e.sources, s)
		}
	}
	return e, nil
}

func (s *source) follow(engine *dataplane.Engine) (err error) {
	defer s.contain(&err)
	var limit int
	engine.Visit(s.worker, func(w *dataplane.Worker) {
		if table := s.Table(w); table != nil {
			s.watches = table.Watches()
			_, limit = table.Slots()
		}
	})
	if s.watches == nil {
		return nil
	}
	if s.watch, err = record.NewWatch(limit); err == nil {
		engine.Visit(s.worker, func(*dataplane.Worker) { s.watches.Add(s.watch) })
	}
	return err
}

// visit runs use on the table, if there is one and it is still the same.
func (s *source) visit(engine *dataplane.Engine, use func(control.LastingTable)) (err error) {
	defer s.contain(&err)
	engine.Visit(s.worker, func(w *dataplane.Worker) {
		switch table := s.Table(w); {
		case table == nil && s.watches == nil:
		case table == nil || table.Watches() != s.watches:
			err = ErrReplaced
		default:
			use(table)
		}
	})
	return err
}

// contain keeps a feature's bug from ending the daemon.
func (s *source) contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("saving %s caused a panic: %v", s.Name, cause)
	}
}

// Defer keeps the kinds that no packet needs out of all rounds but that of [Exporter.Rest].
func (e *Exporter) Defer() { e.deferred = true }

// Round writes the next round, and returns the number of its records. After a failure the stream cannot go on.
func (e *Exporter) Round(w io.Writer) (records int, err error) { return e.round(w, false) }

// Rest writes a round of what was deferred.
func (e *Exporter) Rest(w io.Writer) error {
	_, err := e.round(w, true)
	return err
}

func (e *Exporter) round(w io.Writer, deferred bool) (records int, err error) {
	if len(kinds(e.system.Language().Features())) != e.declared {
		return 0, ErrReplaced
	}
	if !e.begun {
		if err := writeHeader(w); err != nil {
			return 0, err
		}
	}
	for _, s := range e.sources {
		if deferred != (e.deferred && s.Arrived != nil) {
			continue
		}
		n, err := e.export(w, s)
		s.begun = true
		if records += n; err != nil {
			return records, err
		}
	}
	e.begun = true
	return records, writeFrame(w, beginFrame(e.frame, roundFrame, e.clock()))
}

// export takes no more slots than there were at its start, and so ends however fast they change.
func (e *Exporter) export(w io.Writer, s *source) (records int, err error) {
	if s.Prepare != nil && s.worker == 0 {
		s.Prepare(e.system.Running())
	}
	var done, slots int
	err = s.visit(e.system.Engine, func(table control.LastingTable) {
		if slots, _ = table.Slots(); s.begun {
			slots = s.watch.Len()
		}
	})
	for err == nil && done < slots {
		frame := record.AppendName(beginFrame(e.frame, batchFrame, e.clock()), s.Name)
		frame = append(binary.BigEndian.AppendUint16(frame, s.Version), uint8(s.worker))
		before := records
		err = s.visit(e.system.Engine, func(table control.LastingTable) {
			for last := min(done+slotsPerVisit, slots); done < last && len(frame) < batchBytes; done++ {
				slot, start := uint32(done), len(frame)
				if s.begun {
					slot = s.watch.Take()
				}
				frame = table.AppendRecord(append(binary.BigEndian.AppendUint32(frame, slot), 0, 0, 0, 0), slot)
				if length := len(frame) - start - 8; length > 0 || s.begun {
					binary.BigEndian.PutUint32(frame[start+4:], uint32(length))
					records++
				} else {
					frame = frame[:start]
				}
			}
		})
		if err == nil && records > before {
			err = writeFrame(w, frame)
		}
	}
	return records, err
}

// Close stops following the system.
func (e *Exporter) Close() {
	for _, s := range e.sources {
		if s.watch != nil {
			e.system.Engine.Visit(s.worker, func(*dataplane.Worker) { s.watches.Remove(s.watch) })
			s.watch.Free()
		}
	}
	e.sources = nil
}
