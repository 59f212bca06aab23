package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Buffer holds a batch. It has room for a whole frame after any that begins in its first half.
type Buffer [2 * MaxFrame]byte

// Batch is the oldest records that have not been delivered.
type Batch struct {
	Frames
	Records int

	from, next uint64 // the spool's head, before and after it
	offset     int64
}

// Peek returns the next batch, which is empty if there is none. It is the same until [Spool.Delivered].
func (s *Spool) Peek(into *Buffer) (Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.segments) > 0 {
		g := s.segments[0]
		if s.offset >= g.size {
			if len(s.segments) == 1 && s.tail != nil && s.head == s.next {
				break
			} else if err := s.dropSegment(); err != nil {
				return Batch{}, err
			}
			continue
		}
		data, err := readAt(s.path(g), into[:min(int64(len(into)), g.size-s.offset)], s.offset)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Batch{}, err
		}
		switch b := s.gather(data); {
		case b.Records > 0:
			return b, nil
		case len(data) < len(into):
			s.offset = g.size
		default:
			s.offset = max(b.offset, s.offset+MaxFrame)
		}
	}
	return Batch{}, nil
}

// gather moves the sound, undelivered frames in data to its start.
func (s *Spool) gather(data []byte) Batch {
	b := Batch{Frames: data[:0], from: s.head, next: s.head, offset: s.offset}
	for f, end := findFrame(data); f != nil; f, end = findFrame(data) {
		if number := f.number(); number >= b.next && number < s.next {
			b.Frames, b.Records, b.next = append(b.Frames, f...), b.Records+1, number+1
		}
		data, b.offset = data[end:], b.offset+int64(end)
	}
	return b
}

// Delivered takes the last batch off the spool, unless that has been cleared since.
func (s *Spool) Delivered(b Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.from == s.head && b.Records > 0 {
		s.damaged += b.next - b.from - uint64(b.Records)
		s.head, s.offset = b.next, b.offset
		s.saveCursor()
	}
}

// dropSegment removes the first segment. Whatever of it has not been delivered counts as damaged.
func (s *Spool) dropSegment() error {
	end := s.next
	if len(s.segments) > 1 {
		end = s.segments[1].first
	} else {
		s.finishSegment()
	}
	if err := os.Remove(s.path(s.segments[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if end > s.head {
		s.damaged, s.head = s.damaged+end-s.head, end
	}
	s.size, s.segments, s.offset = s.size-s.segments[0].size, s.segments[1:], 0
	return nil
}

// Clear throws away all that waits, and returns how many records that was.
func (s *Spool) Clear() (records uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records, s.head = s.next-s.head, s.next
	s.saveCursor()
	for err == nil && len(s.segments) > 0 {
		err = s.dropSegment()
	}
	return records, err
}

// RemoveIfDelivered removes a spool that is not open, if nothing waits in it. Files of others stay.
func RemoveIfDelivered(dir string) bool {
	s, err := Open(dir)
	if err != nil || s.Stats().Waiting > 0 {
		return false
	} else if _, err := s.Clear(); err != nil {
		return false
	}
	_, _ = os.Remove(filepath.Join(dir, cursorName)), os.Remove(dir)
	return true
}
