// Package journal is the log of port blocks: one line of JSON for each, written when it is given out.
// Its end is null until it is returned, and is then filled in where it stands.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/vector"
)

const (
	folder  = "port-blocks"
	format  = "weft port blocks"
	version = 2 // which added "table"

	extension  = ".jsonl"
	nameLayout = "20060102T150405.000000000Z" + extension

	timeLayout = "2006-01-02T15:04:05.000Z"
	endAt      = len(`{"start":"` + timeLayout + `","end":`)
	endWidth   = len(timeLayout) + 2

	// backlog is how many records of a worker's can wait. Past it, no block is given out.
	backlog = 16384
)

// Format writes a time as the log does.
func Format(t time.Time) string { return t.UTC().Format(timeLayout) }

// Record says that a block has been given out or, with an End, returned. Times are in nanoseconds.
type Record struct {
	Start, End          int64
	Subscriber, Address uint32
	Table               vector.VRF // the subscriber's
	First, Last         uint16
	// Restored, if set, is when the block was taken over from an earlier run.
	Restored int64
}

// Journal is the log, open for workers to push to.
type Journal struct {
	*dataplane.Feed[Record]
	engine *dataplane.Engine
	writer *writer
}

// Open starts a new file in a state directory.
func Open(stateDir string, engine *dataplane.Engine, log *slog.Logger) (*Journal, error) {
	return newJournal(stateDir, engine, log, false)
}

// Succeed is like Open, but records wait for as long as the weft that is being replaced has the log.
func Succeed(stateDir string, engine *dataplane.Engine, log *slog.Logger) (*Journal, error) {
	return newJournal(stateDir, engine, log, true)
}

func newJournal(stateDir string, engine *dataplane.Engine, log *slog.Logger, patient bool) (*Journal, error) {
	w := &writer{dir: filepath.Join(stateDir, folder), log: log, open: map[Record]place{}}
	if err := os.MkdirAll(w.dir, 0o750); err != nil {
		return nil, err
	}
	var err error
	if w.lock, err = os.Open(w.dir); err != nil {
		return nil, err
	}
	j := &Journal{engine: engine, writer: w}
	if err = w.begin(); err == nil || patient && errors.Is(err, errInUse) {
		j.Feed, err = dataplane.NewFeed(engine, backlog, w)
	}
	if err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	return j, nil
}

var errInUse = errors.New("another weft is using it")

// begin takes the log for this run, unless that has been done.
func (w *writer) begin() error {
	if w.current.path != "" {
		return nil
	}
	if err := unix.Flock(int(w.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("%s: %w", w.dir, errInUse)
	} else if err != nil {
		return err
	}
	if err := w.past.list(w.dir); err != nil {
		return err
	}
	w.run = time.Now()
	return w.startFile()
}

// Close ends every block that is still out. No worker may push any more.
func (j *Journal) Close() {
	var now int64
	j.engine.VisitAll(func(w *dataplane.Worker) { now = max(now, w.Now()) })
	w, err := j.writer, j.Feed.Close()
	for record := range w.open {
		record.End = max(now, record.Start) + int64(time.Millisecond)
		w.Take(&record)
	}
	if err := cmp.Or(err, w.Flush()); err != nil && !errors.Is(err, errInUse) {
		w.log.Error("the log of port blocks is incomplete", "cause", err)
	}
	_ = w.lock.Close()
}

// writer implements [dataplane.Sink].
type writer struct {
	dir  string
	lock *os.File
	run  time.Time
	log  *slog.Logger

	current place // the end of the file that takes new records
	day     int64 // of those in it
	open    map[Record]place
	past    past
	pending []Record
	failing bool
}

type place struct {
	path   string
	offset int64
}

func (w *writer) Take(r *Record) { w.pending = append(w.pending, *r) }

func (w *writer) Flush() error {
	files := map[string]*os.File{}
	err := w.begin()
	if errors.Is(err, errInUse) {
		return err
	}
	for err == nil && len(w.pending) > 0 {
		if err = w.write(w.pending[0], files); err == nil {
			w.pending = w.pending[1:]
		}
	}
	for _, file := range files {
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil && !w.failing {
		w.log.Error("cannot log port blocks; once the backlog is full, none is given out", "cause", err)
	}
	w.failing = err != nil
	return err
}

func (w *writer) write(r Record, files map[string]*os.File) error {
	switch end := r.End; {
	case r.Restored != 0:
		return w.restore(r, files)
	case end == 0:
		return w.add(r, r.Start, files)
	default:
		r.End = 0
		err := w.fillEnd(r, files, strconv.Quote(Format(time.Unix(0, end))))
		if err == nil {
			delete(w.open, r)
		}
		return err
	}
}

// add writes a block's line.
func (w *writer) add(r Record, start int64, files map[string]*os.File) error {
	table := ""
	if r.Table != 0 {
		table = fmt.Sprint(`,"table":`, r.Table)
	}
	line := fmt.Appendf(nil, `{"start":%q,"end":%-*s,"subscriber":"%v"%s,"address":"%v","first_port":%d,"last_port":%d}`+"\n",
		Format(time.Unix(0, start)), endWidth, "null", vector.Addr4(r.Subscriber), table, vector.Addr4(r.Address), r.First, r.Last)
	day, err := start/int64(24*time.Hour), fs.ErrNotExist
	if w.day == 0 || day <= w.day {
		err = writeAt(files, w.current, line)
	}
	if errors.Is(err, fs.ErrNotExist) {
		if err = w.startFile(); err == nil {
			err = writeAt(files, w.current, line)
		}
	}
	if err == nil {
		w.open[r], w.day = w.current, max(w.day, day)
		w.current.offset += int64(len(line))
	}
	return err
}

func writeAt(files map[string]*os.File, at place, data []byte) (err error) {
	file := files[at.path]
	if file == nil {
		if file, err = os.OpenFile(at.path, os.O_WRONLY, 0); err != nil {
			return err
		}
		files[at.path] = file
	}
	_, err = file.WriteAt(data, at.offset)
	return err
}

// startFile makes a file whose name sorts after all before it, even if the clock has gone back.
func (w *writer) startFile() error {
	if err := os.MkdirAll(w.dir, 0o750); err != nil { // it may have been deleted
		return err
	}
	files, err := os.ReadDir(w.dir)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, file := range files {
		if named, err := time.Parse(nameLayout, file.Name()); err == nil && !named.Before(now) {
			now = named.Add(time.Nanosecond)
		}
	}
	path := filepath.Join(w.dir, now.UTC().Format(nameLayout))
	header := fmt.Appendf(nil, `{"format":%q,"version":%d,"run":%q}`+"\n", format, version, w.run.UTC().Format(time.RFC3339Nano))
	if err := os.WriteFile(path, header, 0o640); err != nil {
		_ = os.Remove(path) // it may not have been made
		return err
	}
	w.current, w.day = place{path, int64(len(header))}, 0
	return w.lock.Sync()
}
