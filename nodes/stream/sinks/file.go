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
	torn    int   // how much of the first pending row is in the file
	tornAt  int64 // and the size that the file has by that
	failing bool

	lost, reported uint64 // rows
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
	} else if err := f.checkHeader(f.out); err != nil {
		return nil, errors.Join(err, f.out.Close())
	}
	return f, nil
}

func (f *file) checkHeader(out *os.File) error {
	first := make([]byte, len(f.header))
	if n, _ := out.ReadAt(first, 0); n > 0 && !bytes.Equal(first[:n], f.header) {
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

// Lost implements [stream.Loser].
func (f *file) Lost() uint64 { return f.lost }

func (f *file) Flush() error {
	err := f.write()
	if f.failing = err != nil; f.lost > f.reported {
		err = errors.Join(err, fmt.Errorf("%d rows were lost while %s could not be written", f.lost-f.reported, f.path))
	}
	if !f.failing {
		f.reported = f.lost
	}
	return err
}

func (f *file) write() error {
	info, err := f.follow()
	if err != nil {
		return err
	}
	size := info.Size()
	if f.torn == 0 || size != f.tornAt { // a file that has been emptied gets the whole row
		f.torn = 0
		lead := f.lead(info)
		if _, err := f.out.Write(lead); err != nil {
			_ = f.out.Truncate(size) // half a header would have the file refused
			return err
		}
		size += int64(len(lead))
	}
	n, err := f.out.Write(f.pending[f.torn:])
	done := len(f.pending)
	if err != nil {
		done = wholeRows(f.pending[:f.torn+n])
	}
	f.pending, f.torn, f.tornAt = f.pending[:copy(f.pending, f.pending[done:])], f.torn+n-done, size+int64(n)
	return err
}

// lead returns what must come before the next row.
func (f *file) lead(info fs.FileInfo) (lead []byte) {
	var last [1]byte
	if !info.Mode().IsRegular() {
		lead, f.header = f.header, nil
	} else if info.Size() == 0 {
		lead = f.header
	} else if _, err := f.out.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' && len(f.pending) > 0 {
		lead = []byte{'\n'} // a kill has cut a row short
	}
	return lead
}

// wholeRows returns the length of those at the start of a text. In both formats, quotes come in pairs.
func wholeRows(text []byte) (length int) {
	quoted := false
	for i, c := range text {
		if quoted = quoted != (c == '"'); c == '\n' && !quoted {
			length = i + 1
		}
	}
	return length
}

// follow opens the path again if it no longer leads to the open file. That frees the room of one that has been deleted.
func (f *file) follow() (fs.FileInfo, error) {
	ours, err := f.out.Stat()
	if theirs, missing := os.Stat(f.path); err != nil || missing == nil && os.SameFile(ours, theirs) {
		return ours, err
	} else if missing == nil && !theirs.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.path)
	}
	out, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, err
	} else if err := f.checkHeader(out); err != nil {
		return nil, errors.Join(err, out.Close())
	}
	f.mend()
	_, f.out = f.out.Close(), out // all that was written has been reported on
	return out.Stat()
}

// mend takes back the part of a row that the open file has.
func (f *file) mend() {
	if info, err := f.out.Stat(); f.torn > 0 && err == nil && info.Size() == f.tornAt {
		_ = f.out.Truncate(f.tornAt - int64(f.torn)) // at worst, the file ends as after a kill
	}
	f.torn = 0
}

func (f *file) Close() (err error) {
	if len(f.pending) > 0 {
		err = f.Flush()
	}
	if f.mend(); len(f.pending) > 0 {
		err = errors.Join(err, fmt.Errorf("the %d bytes of rows that were waiting are lost", len(f.pending)))
	}
	return errors.Join(err, f.out.Close())
}
