package table

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/dataplane/control"
)

// pollEvery is also how long a file must have been left alone. Polling, unlike inotify, follows
// renames and links, and works on network file systems.
const pollEvery = 500 * time.Millisecond

// file keeps a table up with its file.
type file struct {
	*definition
	table *Table
	log   *slog.Logger
	copy  string // of the last good one, for the next start; empty if there is no state directory
	stop  func()

	mu       sync.Mutex
	taken    stamp // of the file as last read, or refused
	loads    int
	refusals int
	failure  error
}

// stamp changes when a file does. That of a missing one is zero.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(path string) stamp {
	var s unix.Stat_t
	_ = unix.Stat(path, &s) // reading it will tell why
	return stamp{s.Ino, s.Size, s.Ctim}
}

var errBusy = errors.New("it is still being written")

func readWhole(path string) ([]byte, error) {
	before := stampOf(path)
	f, err := control.Open("", path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// A read lease is refused in this way only while the file is open for writing (fcntl(2)).
	_, lease := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // there may be none
	var local unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &local) != nil || isRemote(uint32(local.Type)) {
		lease = nil
	}
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if errors.Is(lease, unix.EAGAIN) || stampOf(path) != before {
		err = fmt.Errorf("%s: %w", command.Quote(path), errBusy)
	} else if len(data) > maxBytes {
		err = fmt.Errorf("%s is larger than %d MiB", command.Quote(path), maxBytes>>20)
	}
	return data, err
}

// isRemote is true of the file systems that also refuse a lease for lack of one from their server.
func isRemote(kind uint32) bool {
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}

func (f *file) read(path string) (*version, []byte, error) {
	data, err := readWhole(path)
	if err != nil {
		return nil, nil, err
	} else if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, nil, fmt.Errorf("%s is a workbook or an archive; save the sheet as CSV", command.Quote(path))
	}
	s, err := f.parse(data)
	if err != nil {
		return nil, nil, err
	}
	v, err := f.table.compile(s)
	return v, data, err
}

// open reads a file for a build, whose commit starts to use it.
func open(b *control.Build, d *definition, table *Table) (*file, error) {
	f, offline := &file{definition: d, table: table, log: b.Log, stop: func() {}, taken: stampOf(d.path), loads: 1}, control.Shared[control.Offline](b.Running) != nil
	if b.StateDir != "" && !offline {
		sum := sha256.Sum256([]byte(d.path))
		f.copy = filepath.Join(b.StateDir, fmt.Sprintf("table-%s-%x.csv", d.name, sum[:4]))
	}
	v, data, err := f.read(d.path)
	if err != nil && f.copy != "" { // a broken spreadsheet must not keep a router from starting
		v, data, _ = f.read(f.copy)
	}
	if v == nil {
		return nil, err
	}
	table.current.CompareAndSwap(nil, v)
	b.OnCommit(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.publish(v, data); err != nil {
			f.taken = stamp{}
			f.refuse(err)
		}
		if !offline {
			f.watch()
		}
	})
	return f, nil
}

func (f *file) publish(v *version, data []byte) {
	if f.table.current.Store(v); f.copy == "" {
		return
	}
	if err := renameio.WriteFile(f.copy, data, 0o600); err != nil {
		f.log.Warn("cannot keep a copy of a table for the next start", "table", f.name, "cause", err)
	}
}

func (f *file) refuse(err error) {
	if f.failure == nil || f.failure.Error() != err.Error() {
		f.refusals++
		f.log.Error("a table's file is refused; the last good one stays", "table", f.name, "cause", err)
	}
	f.failure = err
}

func (f *file) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		for seen := stampOf(f.path); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pollEvery):
			}
			before := seen
			if seen = stampOf(f.path); seen == before {
				_ = f.reload(seen, false) // it has been logged
			}
		}
	})
}

// reload reads the file if that has changed. If it is asked to, it does anyway, and trusts the last line.
func (f *file) reload(now stamp, asked bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now == f.taken && !asked {
		return nil
	}
	v, data, err := f.read(f.path)
	if err == nil && !asked && !v.ended && f.table.current.Load().ended {
		err = fmt.Errorf("%s seems cut short, since it no longer ends its last line; if it is whole, give `stream table reload %s`", command.Quote(f.path), f.name)
	}
	if !errors.Is(err, errBusy) {
		f.taken = now
	}
	if err != nil {
		f.refuse(err)
		return err
	}
	f.publish(v, data)
	f.loads, f.failure = f.loads+1, nil
	f.log.Info("a table has been read again", "table", f.name, "prefixes", len(v.prefixes))
	return nil
}

func (f *file) forget() {
	if f.copy != "" {
		_ = os.Remove(f.copy) // it may never have been written
	}
}
