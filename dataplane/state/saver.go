package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"weft/dataplane/control"
)

const (
	appendEvery = time.Second
	// rewriteEvery bounds how old the counters of a long flow can be.
	rewriteEvery = 5 * time.Minute
	retryEvery   = 10 * time.Second
	// leastGrowth keeps a small file from being rewritten for every few changes.
	leastGrowth = 1 << 20
)

// Saver keeps a directory's file up with a system. One goroutine at a time may use it.
type Saver struct {
	dir     *Dir
	system  *control.System
	clock   Clock
	current *edition // nil until a file has been written, and once it cannot be continued
	retryAt int64
	failing bool
}

// edition is a file, and the stream that is being added to it.
type edition struct {
	*Exporter
	file        *os.File
	began       int64
	first, size int64
	unwritten   bytes.Buffer // a round for which the disk has had no room
	appendedAt  int64
}

// NewSaver returns a saver, which has yet to write anything. It clears up after one that was killed.
func (d *Dir) NewSaver(system *control.System, clock Clock) *Saver {
	unfinished, _ := fs.Glob(os.DirFS(d.path), "."+FileName+"[0-9]*") // the pattern is sound
	for _, name := range unfinished {
		_ = os.Remove(filepath.Join(d.path, name)) // it only takes room
	}
	return &Saver{dir: d, system: system, clock: clock}
}

// Run saves every second, until the context ends. A failure stops nothing, and is logged once.
func (s *Saver) Run(ctx context.Context) {
	for ticks := time.Tick(appendEvery); ; {
		err := s.Save(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !s.failing:
			s.dir.log.Error("cannot save the state; traffic goes on, and what was saved stays", "cause", err)
			s.failing = true
		case err == nil && s.failing && s.retryAt == 0:
			s.dir.log.Info("the state is being saved again")
			s.failing = false
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Save adds what has changed to the file, or replaces the file if that has grown long or old.
func (s *Saver) Save(ctx context.Context) error {
	err, now := s.appendChanges(), s.clock()
	e := s.current
	due := e == nil || e.size-e.first > e.first/2+leastGrowth || now-e.began > int64(rewriteEvery)
	if !due || now < s.retryAt && s.retryAt-now <= int64(retryEvery) { // the clock may have gone back
		return err
	}
	if err = s.rewrite(ctx, false); err != nil && !errors.Is(err, ErrReplaced) {
		s.retryAt = now + int64(retryEvery)
		return err
	}
	s.retryAt = 0
	return nil
}

func (s *Saver) appendChanges() error {
	e := s.current
	if e == nil {
		return nil
	}
	records := e.unwritten.Len()
	if e.appendedAt = s.clock(); records == 0 {
		var err error
		if records, err = e.Round(&e.unwritten); err != nil { // only a new file can go on
			s.Close()
			return err
		}
	}
	// A write that fails leaves the start of a round, which a reader ignores and the next try completes.
	if _, err := e.file.WriteAt(e.unwritten.Bytes(), e.size); err != nil {
		return err
	}
	e.size, e.unwritten = e.size+int64(e.unwritten.Len()), bytes.Buffer{}
	if records == 0 { // it says only that the daemon was alive
		return nil
	}
	return e.file.Sync()
}

// rewrite replaces the file, or leaves it as it is.
func (s *Saver) rewrite(ctx context.Context, stopped bool) (err error) {
	pending, err := renameio.NewPendingFile(s.dir.file(), renameio.WithTempDir(s.dir.path), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }() // it does nothing once the file is in place
	next := &edition{began: s.clock()}
	if next.Exporter, err = NewExporter(s.system, s.clock, false); err != nil {
		return err
	}
	if err := s.fill(ctx, next, pending, stopped); err != nil {
		next.Close()
		return err
	}
	s.Close()
	if next.file, err = os.OpenFile(s.dir.file(), os.O_WRONLY, 0); err != nil {
		next.Close()
		return err
	}
	s.current, next.first = next, next.size
	return s.dir.Lock.Sync()
}

func (s *Saver) fill(ctx context.Context, next *edition, pending *renameio.PendingFile, stopped bool) error {
	w := writerFunc(func(frame []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		// However long this takes, a kill must find the file that is still in place up to date.
		if s.current != nil && s.clock()-s.current.appendedAt >= int64(appendEvery) {
			_ = s.appendChanges() // the new file will have it all
		}
		next.size += int64(len(frame))
		return pending.Write(frame)
	})
	_, err := next.Round(w)
	if err == nil && stopped {
		err = writeFrame(w, beginFrame(nil, stopFrame, s.clock()))
	}
	if err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// Finish saves all of a system whose workers have stopped for good, and closes the saver.
func (s *Saver) Finish() error {
	defer s.Close()
	changes := s.appendChanges() // first, since it needs far less room and time
	return s.system.Freeze(func() error {
		if err := s.rewrite(context.Background(), true); err != nil {
			return fmt.Errorf("cannot save the state; the next start will be as after a kill: %w", errors.Join(err, changes))
		}
		return nil
	})
}

// Close stops following the system, and leaves the file as a kill would.
func (s *Saver) Close() {
	if e := s.current; e != nil {
		e.Close()
		_ = e.file.Close() // whatever matters has been synced
		s.current = nil
	}
}
