package spool

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

const (
	cursorName = "delivered"
	// piece is about how much is written at once, and so how little room is of use on a full disk.
	piece = 32 << 10
)

// Spool is an open spool. Its directory must be open in no other, and one goroutine at a time may read.
type Spool struct {
	dir string

	mu       sync.Mutex
	segments []segment
	size     int64    // of them all
	tail     *os.File // the last segment, while it takes more
	next     uint64   // the number of the next record to be written
	head     uint64   // and that of the first that has not been delivered
	offset   int64    // in the first segment, with nothing undelivered before it
	damaged  uint64
	unsynced map[string]bool
}

// Open opens a spool, which it makes if need be.
func Open(dir string) (*Spool, error) {
	s := &Spool{dir: dir, unsynced: map[string]bool{filepath.Dir(dir): true}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	} else if err := s.list(); err != nil {
		return nil, err
	} else if err := s.findEnd(); err != nil {
		return nil, err
	}
	// Without a sound cursor, all that is there is delivered again.
	cursor, _ := os.ReadFile(filepath.Join(dir, cursorName))
	if len(cursor) == 12 && checksum(cursor[:8]) == binary.BigEndian.Uint32(cursor[8:]) {
		s.head = binary.BigEndian.Uint64(cursor)
	}
	if s.next = max(s.next, s.head); len(s.segments) == 0 {
		s.head = s.next
	} else {
		s.head = max(s.head, s.segments[0].first)
	}
	s.saveCursor() // now, while there may be room for it
	return s, nil
}

// saveCursor writes in place, which takes no room. Failing costs only duplicates.
func (s *Spool) saveCursor() {
	if file, err := os.OpenFile(filepath.Join(s.dir, cursorName), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		cursor := binary.BigEndian.AppendUint64(nil, s.head)
		_, _ = file.Write(binary.BigEndian.AppendUint32(cursor, checksum(cursor)))
		_ = file.Close()
	}
}

// Append numbers and writes frames, after which they survive a kill. With an error, it returns
// those that it has not written. Room comes back a segment at a time, so the caller sizes them.
func (s *Spool) Append(frames Frames, segmentSize int64) (rest Frames, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(frames) > 0 {
		end, next := 0, s.next
		for ; end < min(len(frames), piece); next++ {
			f := frames[end:].first()
			f.seal(next)
			end += len(f)
		}
		if err := s.write(frames[:end]); err != nil {
			return frames, err
		}
		last := s.segments[len(s.segments)-1]
		frames, s.next, s.unsynced[s.path(last)] = frames[end:], next, true
		if last.size >= min(segmentSize, MaxSegment) {
			s.finishSegment()
		}
	}
	return nil, nil
}

// Sync makes what has been written survive a loss of power. Appending goes on meanwhile.
func (s *Spool) Sync() (failure error) {
	s.mu.Lock()
	paths := s.unsynced
	s.unsynced = map[string]bool{}
	s.mu.Unlock()
	for path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if !errors.Is(err, fs.ErrNotExist) { // it has been delivered
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// Close syncs and closes the spool.
func (s *Spool) Close() error {
	s.mu.Lock()
	s.finishSegment()
	s.mu.Unlock()
	return s.Sync()
}

// Stats is how a spool stands.
type Stats struct {
	Waiting uint64 // records
	Bytes   int64  // on disk
	Damaged uint64 // records that could not be read, since it was opened
}

// Stats returns how the spool stands.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{s.next - s.head, s.size, s.damaged}
}
