package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/kafka/spool"
)

const (
	folder = "kafka-spool"
	// tendEvery is how often spools are synced, and what has failed is tried again.
	tendEvery = time.Second
	// farewell is how long a daemon that is ending waits for its last records to be delivered.
	farewell = time.Second
)

// service is the topics and the client. It passes from build to build for as long as there are brokers.
type service struct {
	dir, host string
	engine    *dataplane.Engine
	log       *slog.Logger
	replaying bool
	lock      *os.File
	locked    atomic.Bool // the spools are this process's
	config    atomic.Pointer[settings]
	changes   configFeed
	link      link

	// Builds and their commits, which come one at a time, have these to themselves.
	users            int
	started, closing bool

	ending context.Context
	end    context.CancelFunc
	work   sync.WaitGroup

	mu     sync.Mutex
	topics map[string]*topic
}

func newService(b *control.Build) (s *service, err error) {
	s = &service{dir: filepath.Join(b.StateDir, folder), engine: b.Engine, log: b.Log, replaying: iface.Faked(b.Running), users: 1, topics: map[string]*topic{}}
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		s.lock, err = os.Open(s.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot spool for Kafka: %w", err)
	}
	s.host, _ = os.Hostname() // it cannot fail on Linux
	s.ending, s.end = context.WithCancel(context.Background())
	s.link.trouble = trouble{log: b.Log, what: "cannot reach Kafka; records are spooled", mended: "Kafka is in reach"}
	s.link.reconfigured = make(chan struct{}, 1)
	return s, nil
}

func (s *service) settings() *settings { return s.config.Load() }

// key keeps the records of one origin in one partition, and so in order.
func (s *service) key(origin string) []byte {
	return []byte(cmp.Or(s.settings().sender, s.host) + "/" + origin)
}

// configure takes up committed settings. Until it may start, records wait in memory: the spools are
// a predecessor's, and this daemon may yet fail to take its place.
func (s *service) configure(config settings, mayStart bool) {
	if old := s.config.Swap(&config); old != nil && old.access != config.access {
		ring(s.link.reconfigured)
	}
	if mayStart && !s.started {
		s.started = true
		s.tend()
		s.work.Go(func() {
			for sleep(s.ending, tendEvery, nil) {
				s.tend()
			}
		})
	}
}

func (s *service) tend() {
	if !s.locked.Load() {
		if err := s.takeSpools(); err != nil {
			_ = s.link.note(err)
			return
		}
		s.work.Go(s.supervise)
	}
	for _, t := range s.list() {
		t.tend()
	}
}

// takeSpools locks the directory, and finds what earlier runs have left.
func (s *service) takeSpools() error {
	if err := unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another weft is using %s", s.dir)
	} else if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() && checkTopic(entry.Name()) == nil && !spool.RemoveIfDelivered(filepath.Join(s.dir, entry.Name())) {
			s.topic(entry.Name())
		}
	}
	s.locked.Store(true)
	return nil
}

// topic returns a topic, which it makes if need be.
func (s *service) topic(name string) *topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics[name] == nil {
		s.topics[name] = newTopic(s, name)
		s.work.Go(s.topics[name].deliver)
	}
	return s.topics[name]
}

func (s *service) list() []*topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.topics), func(a, b *topic) int { return strings.Compare(a.name, b.name) })
}

// retire is the feature's own release. Sinks may still have their last rows to give.
func (s *service) retire(closing bool) {
	s.closing = closing
	s.release()
}

// release closes the service once its last user has gone.
func (s *service) release() {
	if s.users--; s.users > 0 {
		return
	}
	s.changes.working.Wait()
	deadline := time.Now().Add(farewell)
	for _, t := range s.list() {
		_ = t.flush() // close says what is lost
		for s.closing && s.locked.Load() && s.link.failure() == nil && t.stats().Waiting > 0 && time.Now().Before(deadline) {
			time.Sleep(5 * time.Millisecond)
		}
	}
	s.end()
	s.work.Wait()
	for _, t := range s.list() {
		t.close()
	}
	_ = s.lock.Close()
}

// sleep waits for a time or a bell, and reports whether the context still lasts.
func sleep(ctx context.Context, d time.Duration, bell <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-bell:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
