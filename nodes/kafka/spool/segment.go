package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	format     = "weft spool"
	version    = 1
	headerSize = len(format) + 2 + 4 // with the version and a checksum
	extension  = ".spool"

	// MaxSegment is the size past which a segment takes no more.
	MaxSegment = 4 << 20
)

type segment struct {
	first uint64 // number
	size  int64
}

func (s *Spool) path(g segment) string {
	return filepath.Join(s.dir, fmt.Sprintf("%016x%s", g.first, extension))
}

func header() []byte {
	b := binary.BigEndian.AppendUint16([]byte(format), version)
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

// checkVersion refuses a segment of a later format. A damaged header is passed over like any other damage.
func checkVersion(path string) error {
	var b [headerSize]byte
	if _, err := readAt(path, b[:], 0); err != nil {
		return err
	}
	written := binary.BigEndian.Uint16(b[len(format):])
	if written > version && checksum(b[:headerSize-4]) == binary.BigEndian.Uint32(b[headerSize-4:]) {
		return fmt.Errorf("%s has version %d of the format, and this weft reads up to %d; run the newer one, or move the spool away", path, written, version)
	}
	return nil
}

// readAt returns as much as the file has.
func readAt(path string, into []byte, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	n, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return into[:n], err
}

// list finds the segments, oldest first.
func (s *Spool) list() error {
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		digits, ours := strings.CutSuffix(file.Name(), extension)
		first, notNumber := strconv.ParseUint(digits, 16, 64)
		if !ours || notNumber != nil || len(digits) != 16 {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		g := segment{first, info.Size()}
		if err := checkVersion(s.path(g)); err != nil {
			return err
		}
		s.segments, s.size = append(s.segments, g), s.size+g.size
	}
	return err
}

// findEnd finds the number of the next record. It removes a last segment that has none, whose name the next will need.
func (s *Spool) findEnd() error {
	if len(s.segments) == 0 {
		return nil
	}
	last := s.segments[len(s.segments)-1]
	data, err := os.ReadFile(s.path(last))
	if err != nil {
		return err
	}
	s.next = last.first
	for f, end := findFrame(data); f != nil; f, end = findFrame(data) {
		s.next, data = max(s.next, f.number()+1), data[end:]
	}
	if s.next > last.first {
		return nil
	}
	s.segments, s.size = s.segments[:len(s.segments)-1], s.size-last.size
	return os.Remove(s.path(last))
}

// write adds sealed frames to the open segment or to a new one, all or nothing.
func (s *Spool) write(frames []byte) (err error) {
	if s.tail == nil {
		return s.startSegment(frames)
	}
	last := &s.segments[len(s.segments)-1]
	if _, err := s.tail.WriteAt(frames, last.size); err != nil {
		_ = s.tail.Truncate(last.size) // failing that, readers pass over numbers that come twice
		s.finishSegment()              // so that delivering it makes room
		return err
	}
	last.size, s.size = last.size+int64(len(frames)), s.size+int64(len(frames))
	return nil
}

func (s *Spool) startSegment(frames []byte) error {
	g := segment{s.next, int64(headerSize + len(frames))}
	if err := os.MkdirAll(s.dir, 0o700); err != nil { // it may have been deleted
		return err
	}
	file, err := os.OpenFile(s.path(g), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(append(header(), frames...)); err != nil {
		_, _ = file.Close(), os.Remove(s.path(g))
		return err
	}
	s.tail, s.segments, s.size = file, append(s.segments, g), s.size+g.size
	s.unsynced[s.dir] = true
	return nil
}

func (s *Spool) finishSegment() {
	if s.tail != nil {
		_ = s.tail.Close() // Sync reports what the disk has refused
		s.tail = nil
	}
}
