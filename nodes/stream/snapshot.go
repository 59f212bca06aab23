package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"weft/nodes/stream/row"
	"weft/nodes/stream/window"
	"weft/vector/record"
)

func (h *hub) save() []byte {
	b := binary.BigEndian.AppendUint64(nil, uint64(h.now))
	for _, s := range h.streams {
		if !h.finished {
			b = binary.BigEndian.AppendUint64(append(b, s.identity[:]...), 0)
			start := len(b)
			b = s.save(b)
			binary.BigEndian.PutUint64(b[start-8:], uint64(len(b)-start))
		}
	}
	return b
}

func (s *stream) save(b []byte) []byte {
	if f := s.feed; f != nil {
		for ; len(f.stragglers) > 0; f.stragglers = f.stragglers[1:] {
			f.take(&f.stragglers[0])
		}
	}
	b = binary.AppendUvarint(binary.BigEndian.AppendUint64(b, uint64(s.watermark)), uint64(len(s.waiting.Items)))
	for _, r := range s.waiting.Items {
		b = s.input.Append(b, r)
	}
	if s.Windowed {
		b = s.windows.Save(b)
	}
	if s.stage != nil {
		b = s.stage.Save(b)
	}
	return b
}

// load gives each stream what one of the same identity saved.
func (h *hub) load(a *arrival) {
	all := record.NewReader(slices.Concat(a.pieces...))
	savedAt := int64(all.Uint64())
	for all.More() {
		identity, state := all.Bytes(len(definition{}.identity)), all.Bytes(int(all.Uint64()))
		at := slices.IndexFunc(h.streams, func(s *stream) bool { return bytes.Equal(s.identity[:], identity) })
		if at < 0 {
			h.log.Warn("a saved stream has been changed or deleted, and its open windows are dropped")
		} else if err := h.streams[at].load(state); err != nil {
			h.log.Error("cannot restore a stream", "stream", h.streams[at].Name, "cause", err)
			h.streams[at].spoil(row.Dawn, a.now)
		}
	}
	if a.stale {
		h.spoilSources(savedAt, a.now)
	}
}

// spoilSources is for events that were seen within a stretch of time, and have been lost.
func (h *hub) spoilSources(first, last int64) {
	for _, s := range h.streams {
		if s.feed != nil {
			s.spoil(first-s.lateness, last)
		}
	}
}

func (s *stream) load(state []byte) error {
	r := record.NewReader(state)
	watermark, waiting, windows := int64(r.Uint64()), []*row.Row(nil), s.windows
	for n := r.Uvarint(); n > 0 && r.Sound(); n-- {
		waiting = append(waiting, s.input.Read(&r))
	}
	if s.Windowed {
		windows = window.New(&s.window, s.publish)
		windows.Load(&r)
	}
	if !r.Sound() {
		return errors.New("its state is cut short")
	}
	if s.watermark, s.waiting.Items, s.windows = watermark, waiting, windows; s.stage != nil {
		return s.stage.Load(r.Rest())
	}
	return nil
}
