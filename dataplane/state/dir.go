package state

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane/control"
)

// FileName is that of the state in its directory.
const FileName = "state"

// Dir is a state directory that no other weft is using.
type Dir struct {
	// Lock is the open directory. Whoever is given its descriptor shares the lock.
	Lock *os.File
	path string
	log  *slog.Logger
}

// OpenDir makes a directory if need be, and locks it.
func OpenDir(path string, log *slog.Logger) (*Dir, error) {
	if err := os.MkdirAll(path, 0o750); err != nil {
		return nil, fmt.Errorf("cannot make the state directory: %w", err)
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another weft is using the state directory %s", path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Dir{lock, path, log}, nil
}

// ShareDir returns the directory of another weft, whose lock it takes, if the path leads there.
func ShareDir(path string, lock *os.File, log *slog.Logger) (*Dir, error) {
	theirs, err := lock.Stat()
	if err != nil {
		return nil, err
	}
	if ours, err := os.Stat(path); err != nil || !os.SameFile(ours, theirs) {
		return nil, errors.New("give the --state-dir that the running daemon has")
	}
	return &Dir{lock, path, log}, nil
}

// Close lets the directory go.
func (d *Dir) Close() error { return d.Lock.Close() }

func (d *Dir) file() string { return filepath.Join(d.path, FileName) }

// Saved is the contents of a state file.
type Saved struct {
	dir     *Dir
	rounds  []*Round
	stopped bool
}

// Load reads the state for a system with these features. It sets a damaged file aside, and keeps
// the whole rounds before the damage. It fails if the file must not be replaced.
func (d *Dir) Load(features []control.Feature) (*Saved, error) {
	s := &Saved{dir: d}
	file, err := control.Open("", d.file())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the saved state: %w", err)
	}
	defer file.Close()
	r := NewReader(bufio.NewReader(file), features)
	round, err := r.Next()
	for ; err == nil; round, err = r.Next() {
		s.rounds = append(s.rounds, round)
	}
	switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
	case ended && len(s.rounds) > 0: // a kill may have cut a later round short, but never the first
		s.stopped = r.stopped && errors.Is(err, io.EOF)
		return s, nil
	case ended:
		return s, d.setAside(fmt.Errorf("%w: it is cut short", errDamaged), 0)
	case errors.Is(err, errDamaged):
		return s, d.setAside(err, len(s.rounds))
	case errors.Is(err, ErrNewer):
		return nil, d.refuse(err)
	}
	return nil, fmt.Errorf("cannot read the saved state: %w", err)
}

func (d *Dir) refuse(newer error) error {
	return fmt.Errorf("%s: %w; run that weft, or move the file away to start without it", d.file(), newer)
}

func (d *Dir) setAside(why error, rounds int) error {
	aside := d.file() + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Rename(d.file(), aside); err != nil {
		return fmt.Errorf("%s: %w, and cannot be set aside: %w", d.file(), why, err)
	}
	outcome := "nothing is restored"
	if rounds > 0 {
		outcome = "what it held before the damage is restored"
	}
	d.log.Error("the state file has been set aside; "+outcome, "file", aside, "cause", why)
	return nil
}

// Restore puts the state into a system whose workers have yet to take a packet.
func (s *Saved) Restore(system *control.System, now int64) error {
	if len(s.rounds) == 0 {
		return nil
	}
	at := Moment{Now: now, Stale: !s.stopped, Alive: s.rounds[len(s.rounds)-1].time}
	return system.Freeze(func() error {
		m := NewImporter(system)
		for _, round := range s.rounds {
			if err := round.checkVersions(system.Language().Features()); err != nil { // plugins have come since it was loaded
				return s.dir.refuse(err)
			}
			m.Apply(round, at)
		}
		m.Report(s.dir.log)
		if s.rounds = nil; !s.stopped {
			return nil
		}
		if err := s.dir.markStale(); err != nil { // which must not keep the traffic from starting
			s.dir.log.Error("cannot write the state file; a start after a kill may cut connections", "cause", err)
		}
		return nil
	})
}

// markStale takes back the file's promise that nothing has passed since. That needs no room.
func (d *Dir) markStale() error {
	file, err := os.OpenFile(d.file(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	end, err := file.Seek(-stopFrameLen, io.SeekEnd)
	if err == nil {
		err = errors.Join(file.Truncate(end), file.Sync())
	}
	return errors.Join(err, file.Close())
}
