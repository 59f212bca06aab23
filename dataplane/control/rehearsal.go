package control

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"weft/dataplane"
	"weft/vector"
)

// Rehearsal is shared with every build of a system in which packets are only tried out. Its features
// must leave the world alone. They may take from Live whatever never changes, and must touch nothing else of it.
type Rehearsal struct {
	Live *Running
}

// Live returns the value of type T that the live system has, if this build is for a [Rehearsal].
func Live[T any](b *Build) *T {
	if r := Shared[Rehearsal](b.Running); r != nil {
		return Shared[T](r.Live)
	}
	return nil
}

// Rehearse calls use with a scratch system that has the call's keys and workers, and the given
// configuration. Its build starts with prepare, which must put stand-ins in place of devices.
// Callers take turns, since each needs a core and nearly a daemon's memory.
func (c *Call) Rehearse(config *Config, prepare func(*Build) error, use func(*System) error) (err error) {
	select {
	case c.System.stage <- struct{}{}:
		defer func() { <-c.System.stage }()
	case <-c.Context.Done():
		return c.Context.Err()
	}
	s := &System{language: c.System.language, options: c.System.options}
	s.options.Dry, s.options.Log = true, slog.New(slog.DiscardHandler)
	if s.options.Pool, err = vector.NewPrivatePool(c.System.Engine.Workers() * vector.CacheSize * 2); err != nil {
		return err
	} else if s.Engine, err = dataplane.New(s.options); err != nil {
		return err
	}
	s.StateDir = filepath.Join(os.TempDir(), "weft-rehearsal-"+rand.Text()) // it is made only if a feature needs it
	s.running.Store(&Running{Config: s.language.empty})
	s.prepare = func(b *Build) error {
		b.Refresh = func() {}
		Share(b, &Rehearsal{c.Running})
		return prepare(b)
	}
	defer func() { err = errors.Join(err, s.Close(), os.RemoveAll(s.StateDir)) }()
	if err := s.commit(config); err != nil {
		return err
	}
	return use(s)
}

// Records shows use the records of a kind, which last only for the call. Workers go on meanwhile.
func (s *System) Records(ctx context.Context, kind Lasting, use func(record []byte)) error {
	const slotsPerVisit = 256
	var data []byte
	var ends []int
	for worker := range s.Engine.Workers() {
		for slot, used := 0, 1; slot < used && ctx.Err() == nil; {
			data, ends = data[:0], append(ends[:0], 0)
			s.Engine.Visit(worker, func(w *dataplane.Worker) {
				table := kind.Table(w)
				if used = 0; table != nil {
					used, _ = table.Slots()
				}
				for last := min(slot+slotsPerVisit, used); slot < last; slot++ {
					if data = table.AppendRecord(data, uint32(slot)); len(data) > ends[len(ends)-1] {
						ends = append(ends, len(data))
					}
				}
			})
			for i := range ends[1:] {
				use(data[ends[i]:ends[i+1]])
			}
		}
	}
	return ctx.Err()
}
