package outside

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"weft/bench/outside/generator"
	"weft/test/lab"
)

// The subjects. A mirror and a bare wire show what the generator can do by itself.
const weftName, vppName, linuxName, mirrorName, wireName = "weft", "vpp", "linux", "mirror", "wire"

// subject is something that forwards, with a generator of its own.
type subject struct {
	name, dir string
	placement
	pid       int       // 0 if it has no process
	host      *lab.Host // its namespace, if it has one
	generator *child
	// ctl runs a command on a dataplane, and collections counts the cycles of its garbage collector.
	ctl         func(context.Context, string) (string, error)
	collections func() int
	log         func() string // of a weft
	undo        []func()
}

// newSubject returns one that set has started, and that is known to forward. It is paused.
func newSubject(ctx context.Context, name string, p placement, set func(*subject) error) (*subject, error) {
	dir, err := os.MkdirTemp("", "weft-wire")
	if err != nil {
		return nil, err
	}
	s := &subject{name: name, dir: dir, placement: p, collections: func() int { return 0 }}
	s.onClose(func() { _ = os.RemoveAll(dir) })
	if err = set(s); err == nil {
		err = s.awaitForwarding(ctx)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func (s *subject) socket() string { return filepath.Join(s.dir, "memif") }

func (s *subject) onClose(undo func()) { s.undo = append(s.undo, undo) }

func (s *subject) close() {
	s.signal(syscall.SIGCONT)
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
}

func (s *subject) signal(signal syscall.Signal) {
	if s.pid != 0 {
		_ = syscall.Kill(s.pid, signal) // if it has died, its packets are missed
	}
}

func (b *bench) startGenerator(ctx context.Context, s *subject, host *lab.Host, setup generator.Setup) (err error) {
	if s.generator, err = b.startChild(ctx, host, s.Generator, generateRole); err != nil {
		return err
	}
	s.onClose(s.generator.stop)
	setup.CPUs = s.cpus()
	return s.generator.explain(s.generator.requests.Encode(setup))
}

// probeRate is one that anything can bear.
const probeRate = 50_000

func (s *subject) awaitForwarding(ctx context.Context) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		o, err := s.generator.try(ctx, generator.Trial{Rate: probeRate, Duration: time.Second, Packets: 10, Napping: true}, nil)
		if err != nil || o.Received > 0 && o.Lost() == 0 {
			s.signal(syscall.SIGSTOP)
			return err
		}
	}
	return errors.New("it forwards nothing")
}

const warmUp = 30 * time.Millisecond

// try runs a trial, after a short one like it. The subject runs only meanwhile, since all that are
// compared spin on the same CPU.
func (s *subject) try(ctx context.Context, t generator.Trial, meanwhile func(context.Context) error) (o generator.Outcome, err error) {
	s.signal(syscall.SIGCONT)
	defer s.signal(syscall.SIGSTOP)
	if t.Packets == 0 {
		t.Packets = math.MaxInt64
	}
	short := t
	short.Duration, short.Strict = warmUp, false
	if _, err = s.generator.try(ctx, short, nil); err == nil {
		o, err = s.generator.try(ctx, t, meanwhile)
	}
	if err != nil {
		return o, fmt.Errorf("%s: %w", s.name, err)
	}
	return o, nil
}

// startAll starts a subject for each name, or none.
func startAll(names []string, start func(name string) (*subject, error)) (subjects []*subject, err error) {
	for _, name := range names {
		s, err := start(name)
		if err != nil {
			closeAll(subjects)
			return nil, err
		}
		subjects = append(subjects, s)
	}
	return subjects, nil
}

func closeAll(subjects []*subject) {
	for _, s := range subjects {
		s.close()
	}
}
