package control

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"reflect"
	"slices"
	"time"
)

// Hider is implemented by settings that hold more than they write, because other features' commands put it there.
type Hider interface{ HidesSame(other Settings) bool }

// Apply makes the configuration equal to a script, whose other commands it passes over. If a time
// is given, the change is undone after that, unless [System.Confirm] has been called.
func (s *System) Apply(script Script, what string, confirmWithin time.Duration) (err error) {
	defer func() { s.logPanic(err) }()
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.Unconfirmed(); err != nil {
		return err
	}
	before := allocated()
	tx, err := s.readWhole(script)
	if err != nil {
		return err
	}
	r := Revision{Config: tx.Config, Who: script.Who, What: what, bytes: allocated() - before}
	if err := contain(func() error { return tx.shareWith(tx.Replaces) }); err != nil {
		return err
	}
	if confirmWithin == 0 && tx.sameAs(tx.Replaces) {
		return nil // with a revision, the next rollback would do nothing
	}
	if err := s.revise(r); err != nil || confirmWithin == 0 {
		return tx.Position.orWrap(err)
	}
	all := slices.Clone(s.History())
	latest := &all[len(all)-1]
	latest.Until = time.Now().Add(confirmWithin)
	s.history.Store(&all)
	time.AfterFunc(confirmWithin, func() { s.expire(latest.Number) })
	return nil
}

// Candidate returns the configuration that applying a script would give.
func (s *System) Candidate(script Script) (*Config, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	tx, err := s.readWhole(script)
	return tx.Config, err
}

func (s *System) readWhole(script Script) (*Tx, error) {
	r := &reading{language: s.language, dir: script.Dir}
	r.begin(s.language.empty)
	r.tx.Replaces = s.Running().Config
	if err := r.read(script); err != nil || len(r.tx.edited) > 0 {
		return r.tx, err
	}
	// A file that is being written, or the wrong one, must not take every interface down.
	return r.tx, errors.New(script.Name + " has no configuration in it")
}

// shareWith takes the other's settings wherever they say the same, so that builds find them unchanged.
func (c *Config) shareWith(other *Config) error {
	for i, part := range c.parts {
		at := other.language.index(c.language.features[i].Name)
		if at < 0 || part == nil || reflect.TypeOf(part) != reflect.TypeOf(other.parts[at]) {
			continue
		}
		if h, ok := part.(Hider); (!ok || h.HidesSame(other.parts[at])) && c.digest(i) == other.digest(at) {
			c.parts[i] = other.parts[at]
		}
	}
	return nil
}

func (c *Config) sameAs(other *Config) bool {
	return slices.EqualFunc(c.parts, other.parts, func(a, b Settings) bool {
		return a == nil && b == nil || a != nil && reflect.ValueOf(a).Comparable() && a == b
	})
}

func (c *Config) digest(part int) [sha256.Size]byte {
	hash := sha256.New()
	out := bufio.NewWriter(hash)
	c.parts[part].Write(c, out)
	_ = out.Flush() // a hash does not fail
	return [sha256.Size]byte(hash.Sum(nil))
}
