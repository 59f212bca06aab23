package control

import (
	"errors"
	"fmt"
	"runtime/metrics"
	"slices"
	"time"
)

// The history keeps as many revisions as fit both limits, but at least a few.
const fewRevisions, maxRevisions, historyBytes = 3, 100, 512 << 20

// Revision is a configuration that has run. Number 0 is the empty one.
type Revision struct {
	Number int       `json:"revision"`
	Time   time.Time `json:"time"`
	Who    string    `json:"who"`
	What   string    `json:"what"`
	// Until is set while the revision awaits confirmation.
	Until  time.Time `json:"-" table:"-"`
	Config *Config   `json:"-" table:"-"`

	undoes bool   // it took the place of one that was not confirmed
	bytes  uint64 // at most what it does not share with the one before
}

// allocated counts all that the process has ever allocated.
func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// History returns the revisions that are kept, the running one last.
func (s *System) History() []Revision { return *s.history.Load() }

// Revision returns one of them.
func (s *System) Revision(number int) (Revision, error) {
	all := s.History()
	if i := number - all[0].Number; i >= 0 && i < len(all) {
		return all[i], nil
	}
	return Revision{}, fmt.Errorf("there is no revision %d; the history has %d to %d", number, all[0].Number, s.Latest().Number)
}

// Latest returns the running revision.
func (s *System) Latest() Revision {
	all := s.History()
	return all[len(all)-1]
}

// revise commits a configuration as the next revision.
func (s *System) revise(r Revision) error {
	if err := s.commit(r.Config); err != nil {
		return err
	}
	s.settle()
	r.Number, r.Time = s.Latest().Number+1, time.Now().UTC()
	all, kept, bytes := append(slices.Clone(s.History()), r), 0, uint64(0)
	for _, old := range slices.Backward(all) {
		if bytes += old.bytes; kept >= maxRevisions || kept >= fewRevisions && bytes > historyBytes {
			break
		}
		kept++
	}
	s.history.Store(new(slices.Clone(all[len(all)-kept:])))
	if s.Revised != nil {
		s.Revised(r)
	}
	for _, f := range r.Config.language.features {
		if f.Revised != nil {
			s.surely(func() { f.Revised(s.Running(), r) })
		}
	}
	return nil
}

// settle ends the wait for a confirmation.
func (s *System) settle() {
	all := slices.Clone(s.History())
	all[len(all)-1].Until = time.Time{}
	s.history.Store(&all)
}

// Unconfirmed returns an error while the running revision may yet be undone, along with whatever was built on it.
func (s *System) Unconfirmed() error {
	if r := s.Latest(); !r.Until.IsZero() {
		return fmt.Errorf("revision %d awaits `config confirm` or `config rollback`, for %v more", r.Number, time.Until(r.Until).Round(time.Second))
	}
	return nil
}

// Confirm keeps the revision that awaits confirmation.
func (s *System) Confirm() error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.Unconfirmed() == nil {
		return errors.New("nothing awaits confirmation; see `config history`")
	}
	s.settle()
	return nil
}

// Previous stands for the revision before the running one.
const Previous = -1

// Rollback runs an earlier revision again, as a new one.
func (s *System) Rollback(number int, who string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if latest := s.Latest(); number == Previous {
		if number = latest.Number - 1; number < 1 && latest.Until.IsZero() {
			return errors.New("there is no earlier configuration but the empty one, which is revision 0")
		} else if latest.undoes {
			return fmt.Errorf("revision %d was not confirmed, and has been undone already; to run it again, give its number", number)
		}
	}
	return s.rollback(number, who, "")
}

func (s *System) rollback(number int, who, why string) error {
	old, err := s.Revision(number)
	if err != nil {
		return err
	}
	return s.revise(Revision{Config: old.Config, Who: who, What: fmt.Sprint("config rollback ", number, why), undoes: s.Unconfirmed() != nil})
}

// expire undoes a revision if it has not been confirmed. While that fails, it tries again.
func (s *System) expire(number int) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if latest := s.Latest(); latest.Number != number || latest.Until.IsZero() || s.closed {
		return
	}
	if err := s.rollback(number-1, "weft", ", for lack of confirmation"); err != nil {
		s.options.Log.Error("cannot undo a revision that was not confirmed", "revision", number, "cause", err)
		time.AfterFunc(5*time.Second, func() { s.expire(number) })
		return
	}
	s.options.Log.Warn("undid a revision that was not confirmed", "revision", number)
}
