package sinks

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"weft/dataplane/control"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// Rows are written in batches of about so many bytes. While that fails, so many are kept.
const batchBytes, backlogBytes = 256 << 10, 64 << 20

// file appends rows to a path, and follows that to a new file after a rotation.
type file struct {
	format
	path    string
	out     *os.File
	pending []byte
	torn    bool // the first pending row is partly in the file
	failing bool
	lost    int
}

func openFile(b *control.Build, path string, form format) (stream.Sink, error) {
	f := &file{format: form, path: path}
	info, err := os.Stat(path)
	existed := !errors.Is(err, fs.ErrNotExist)
	offline := control.Shared[control.Offline](b.Running)
	switch {
	case existed && err != nil:
		return nil, err
	case existed && offline != nil && !offline.Overwrite:
		b.Log.Warn("a replay alters no existing file, so rows do not go there; give --overwrite, or move it away", "file", path)
		return nil, nil
	case existed && offline == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	if f.out, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640); err != nil {
		return nil, err
	}
	if !existed {
		b.OnAbort(func() { _ = os.Remove(path) }) // it is empty
	} else if offline != nil {
		b.OnCommit(func() { _ = f.out.Truncate(0) }) // a pipe or a terminal refuses, and has nothing to lose
	} else if err := f.checkHeader(info.Size()); err != nil {
		return nil, errors.Join(err, f.out.Close())
	}
	return f, nil
}

func (f *file) checkHeader(size int64) error {
	first := make([]byte, len(f.header))
	if n, _ := f.out.ReadAt(first, 0); size > 0 && !bytes.Equal(first[:n], f.header) {
		return fmt.Errorf("%s has other columns than %s; move it away, or name another file", f.path, bytes.TrimSpace(f.header))
	}
	return nil
}

func (f *file) Take(r *row.Row) {
	if len(f.pending) >= backlogBytes {
		f.lost++
	} else if f.pending = f.append(f.pending, r); len(f.pending) >= batchBytes && !f.failing {
		f.failing = f.write() != nil
	}
}

func (f *file) Flush() error {
	err := f.write()
	if f.failing = err != nil; f.lost > 0 {
		err = errors.Join(err, fmt.Errorf("%d rows were lost while %s could not be written", f.lost, f.path))
	}
	if !f.failing {
		f.lost = 0
	}
	return err
}

func (f *file) write() error {
	info, err := f.follow()
	if err != nil {
		return err
	}
	var last [1]byte
	switch size := info.Size(); {
	case f.torn, !info.Mode().IsRegular() && f.header == nil:
	case size == 0:
		if f.pending = append(bytes.Clone(f.header), f.pending...); !info.Mode().IsRegular() {
			f.header = nil
		}
	case len(f.pending) > 0:
		if _, err := f.out.ReadAt(last[:], size-1); err == nil && last[0] != '\n' { // a kill has cut a row short
			f.pending = append([]byte{'\n'}, f.pending...)
		}
	}
	n, err := f.out.Write(f.pending)
	f.pending, f.torn = f.pending[:copy(f.pending, f.pending[n:])], err != nil
	return err
}

// follow opens the path again if it no longer leads to the open file.
func (f *file) follow() (fs.FileInfo, error) {
	ours, err := f.out.Stat()
	if theirs, missing := os.Stat(f.path); err != nil || f.torn || missing == nil && os.SameFile(ours, theirs) {
		return ours, err
	} else if missing == nil && !theirs.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.path)
	}
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, err
	}
	_, f.out = f.out.Close(), out // all that was written has been reported on
	return out.Stat()
}

func (f *file) Close() error {
	if len(f.pending) > 0 {
		return errors.Join(f.Flush(), f.out.Close())
	}
	return f.out.Close()
}
