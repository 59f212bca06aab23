package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"weft/nodes/kafka/spool"
)

// Records are spooled in batches of about so many bytes. While that cannot be done, so many wait in memory.
const batchBytes, backlogBytes = 256 << 10, 32 << 20

// segmentsInSpool is how many parts the room in a small spool comes back in.
const segmentsInSpool = 16

type topic struct {
	service *service
	name    string
	spool   atomic.Pointer[spool.Spool] // nil until it can be opened
	spooled chan struct{}

	disk, room, delivery trouble
	delivered, lost      atomic.Uint64
	held                 atomic.Uint64 // records that are pending

	mu      sync.Mutex
	pending spool.Frames
	refused error // why a record has been lost, since the topic was last tended
}

func newTopic(s *service, name string) *topic {
	log := s.log.With("topic", name)
	return &topic{
		service: s, name: name, spooled: make(chan struct{}, 1),
		disk:     trouble{log: log, what: "cannot use Kafka's spool; traffic goes on", mended: "Kafka's spool works again"},
		room:     trouble{log: log, what: "records for Kafka are being lost; traffic goes on", mended: "records for Kafka are no longer being lost"},
		delivery: trouble{log: log, what: "Kafka does not take a topic's records", mended: "Kafka takes the topic's records again"},
	}
}

// add takes a copy of a record, or counts it as lost. The oldest are the ones that are kept.
func (t *topic) add(r *spool.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.admit(r); err != nil {
		t.lost.Add(1)
		t.refused = err
		return
	}
	t.held.Add(1)
	if t.pending = t.pending.Append(r); len(t.pending) >= batchBytes && t.disk.failure() == nil {
		_ = t.write() // the next flush says
	}
}

var (
	errFull    = errors.New("the spool is full")
	errBacklog = errors.New("the spool cannot be written, and the memory for that is full")
)

func (t *topic) admit(r *spool.Record) error {
	switch waiting := len(t.pending) + r.Size(); {
	case r.Size() > spool.MaxFrame:
		return fmt.Errorf("a record has %d bytes, and may have %d", r.Size(), spool.MaxFrame)
	case t.stats().Bytes+int64(waiting) > t.service.settings().limit():
		return errFull
	case waiting > backlogBytes:
		return errBacklog
	}
	return nil
}

// flush spools what is pending, after which it survives a kill.
func (t *topic) flush() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.write()
}

func (t *topic) write() error {
	if !t.service.locked.Load() {
		return nil
	} else if t.spool.Load() == nil {
		opened, err := spool.Open(filepath.Join(t.service.dir, t.name))
		if t.disk.note(err) != nil {
			return err
		}
		t.spool.Store(opened)
		ring(t.spooled)
	}
	if len(t.pending) == 0 {
		return nil
	}
	rest, err := t.spool.Load().Append(t.pending, t.service.settings().limit()/segmentsInSpool)
	held := uint64(0)
	for range rest.All() {
		held++
	}
	t.held.Store(held)
	if t.pending = t.pending[:copy(t.pending, rest)]; err == nil && cap(t.pending) > 4*batchBytes {
		t.pending = nil
	}
	ring(t.spooled)
	return t.disk.note(err)
}

func (t *topic) tend() {
	t.mu.Lock()
	err := t.write()
	_, t.refused = t.room.note(t.refused), nil
	t.mu.Unlock()
	if s := t.spool.Load(); s != nil {
		_ = t.disk.note(cmp.Or(err, s.Sync()))
	}
}

// stats includes what is pending among what waits.
func (t *topic) stats() (stats spool.Stats) {
	held := t.held.Load() // first, so that a record on its way to the spool is not missed
	if s := t.spool.Load(); s != nil {
		stats = s.Stats()
	}
	stats.Waiting += held
	return stats
}

func (t *topic) losses() uint64 { return t.lost.Load() + t.stats().Damaged }

// clear throws away what waits.
func (t *topic) clear() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var spooled uint64
	if s := t.spool.Load(); s != nil {
		spooled, err = s.Clear()
	}
	t.lost.Add(spooled + t.held.Swap(0))
	t.pending = nil
	return err
}

func (t *topic) close() {
	if held := t.held.Load(); held > 0 && t.service.started {
		t.service.log.Error("records for Kafka could not be spooled, and are lost", "topic", t.name, "records", held)
	}
	if s := t.spool.Load(); s != nil {
		_ = t.disk.note(s.Close())
	}
}
