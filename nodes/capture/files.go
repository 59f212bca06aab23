package capture

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"weft/nodes/capture/pcap"
	"weft/vector"
)

// source is a capture being read, one packet ahead.
type source struct {
	*pcap.Reader
	path string
	file *os.File
	next pcap.Record
	err  error // io.EOF at the end
}

func openSource(path string) (*source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	reader, err := pcap.NewReader(file)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &source{Reader: reader, path: path, file: file}
	s.err = s.Next(&s.next)
	return s, nil
}

// take copies the next packet into a buffer and moves on, unless there is no buffer.
func (s *source) take(pool *vector.Pool, cache *vector.Cache) (p vector.Packet, ok bool) {
	if p, ok = cache.Alloc(s.next.FrameLen()); ok {
		s.next.CopyFrame(pool.Bytes(p.Start, p.End))
		p.Cut, p.Time, p.Flags = s.next.Missing, s.next.Time, vector.Captured
		s.err = s.Next(&s.next)
	}
	return p, ok
}

// failure returns why reading stopped, if not for reaching the end.
func (s *source) failure() error {
	if s.err == nil || errors.Is(s.err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s: %w", s.path, s.err)
}

// bytesPerVector bounds what is read at once, so that even cut into the smallest fragments it fits
// in what a worker can have spilled.
const bytesPerVector = 256 << 10

// sink is a capture that is about to be written. Until start, what the file held is untouched.
type sink struct {
	*pcap.Writer
	path    string
	file    *os.File
	created bool
	full    bool // it has packets
}

func openSink(path string) (*sink, error) {
	info, err := os.Stat(path)
	s := &sink{path: path, created: errors.Is(err, fs.ErrNotExist)}
	if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		old, err := openSource(path)
		if err != nil {
			return nil, fmt.Errorf("will not overwrite %w", err)
		}
		s.full, _ = old.err == nil, old.file.Close()
	}
	// Without O_NONBLOCK, a pipe that nobody reads would hang the opening.
	s.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NONBLOCK, 0o640)
	if errors.Is(err, unix.ENXIO) && info != nil && info.Mode().Type() == fs.ModeNamedPipe {
		err = fmt.Errorf("nothing reads the pipe %s; start its reader first", path)
	}
	return s, err
}

// keepOld moves a capture that has packets to the first free name of PATH.1, PATH.2 and so on. If it
// cannot, the sink is left closed, and so fails.
func (s *sink) keepOld() error {
	if !s.full {
		return nil
	}
	_ = s.file.Close()
	path, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return err
	}
	err = fs.ErrExist
	for n := 1; errors.Is(err, fs.ErrExist); n++ {
		err = unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, fmt.Sprint(path, ".", n), unix.RENAME_NOREPLACE)
	}
	if err != nil {
		return fmt.Errorf("cannot set %s aside: %w", s.path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err == nil {
		s.file = file
	}
	return err
}

func (s *sink) start(nanoseconds bool) {
	_ = s.file.Truncate(0) // a pipe or a device cannot be, and need not be
	s.Writer = pcap.NewWriter(s.file, s.path, nanoseconds)
}

func (s *sink) close() error {
	if s.Writer != nil {
		return errors.Join(s.Flush(), s.file.Close())
	}
	if s.created {
		_ = os.Remove(s.path)
	}
	return s.file.Close()
}

// sameFile reports whether two paths lead to one file, or would once it exists.
func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	if errFirst != nil || errSecond != nil {
		return a != "" && b != "" && resolved(a) == resolved(b)
	}
	return os.SameFile(first, second) && (first.Mode().IsRegular() || first.Mode().Type() == fs.ModeNamedPipe)
}

// resolved returns the path of a file that may not exist, without the links that lead to its directory.
func resolved(path string) string {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}
