package bridge

import (
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/vector"
)

const (
	// owner is the worker that writes the table.
	owner       = 0
	learnerName = "bridge stations"

	lessonsWaiting = 16384
	lessonsAtOnce  = 2 * vector.Size

	// A lookup passes over a station that has aged out, so the sweep only makes room.
	sweepEvery    = 10 * time.Second
	bucketsAtOnce = 64
)

// lesson is a station that was seen on a port.
type lesson struct {
	key  key
	port vector.Interface
}

// inbox is the lessons on their way from one worker to the owner. One that finds no room is lost,
// and the station's next frame gives it again.
type inbox struct {
	lessons [lessonsWaiting]lesson
	written uint32 // the sender's own
	sent    atomic.Uint32
	_       [64]byte
	taken   atomic.Uint32
}

func (in *inbox) add(l lesson) {
	waiting := in.written - in.taken.Load()
	if waiting == 0 || waiting < lessonsWaiting && in.lessons[(in.written-1)%lessonsWaiting] != l {
		in.lessons[in.written%lessonsWaiting] = l
		in.written++
	}
}

// send reports whether there was anything new.
func (in *inbox) send() bool {
	return in.sent.Load() != in.written && in.sent.Swap(in.written) != in.written
}

// learner is the table with what its owner needs to keep it. It lasts from plan to plan.
type learner struct {
	*table
	inboxes []inbox // by worker; the owner's is unused
	wake    func()

	topology  *topology // that the owner runs
	nextSweep int64
	swept     uint32 // buckets, in the sweep under way
}

func keepLearner(s *dataplane.Setup) (*learner, error) {
	return dataplane.Keep(s, learnerName, func() (*learner, error) {
		t, err := newTable(s.Seed, MaxStations)
		return &learner{table: t, inboxes: make([]inbox, s.Workers), wake: s.Waker()}, err
	})
}

// Release implements [dataplane.State].
func (l *learner) Release() { l.buckets.Free() }

// admits reports whether a domain may learn one more station. It may be called on any worker.
func (l *learner) admits(k key, d *domain) bool {
	return int(l.learnedIn(k).Load()) < d.limit && !l.full()
}

// learn checks everything again, since the lesson may come from under an earlier configuration.
func (l *learner) learn(k key, s sighting) bool {
	p, fixed := l.topology.ports.At(s.port()), l.topology.fixed(k)
	if p.domain != k.domain() || fixed != s.port() && (fixed != 0 || p.bridge.learn == 0) {
		return false
	}
	e := entry{k, s, fixed != 0}
	if at, _, found := l.find(k); found && l.get(at).static == e.static {
		l.set(at, e)
		return true
	} else if found {
		l.remove(at)
	}
	return (e.static || l.admits(k, p.bridge)) && l.add(e)
}

// catchUp learns some of what the other workers have seen.
func (l *learner) catchUp(b *dataplane.Batch) {
	for i := range l.inboxes[1:] {
		in := &l.inboxes[1+i]
		taken, sent := in.taken.Load(), in.sent.Load()
		if taken == sent {
			continue
		}
		for last := taken + min(sent-taken, lessonsAtOnce); taken != last; taken++ {
			lesson := in.lessons[taken%lessonsWaiting]
			l.learn(lesson.key, sightingAt(b.Now).on(lesson.port))
		}
		if in.taken.Store(taken); taken != sent {
			b.StayAwake()
		}
	}
}

func (l *learner) tick(b *dataplane.Batch) {
	if l.catchUp(b); b.Now < l.nextSweep {
		return
	}
	now := sightingAt(b.Now)
	if l.each(l.swept, bucketsAtOnce, func(s slot, e entry) {
		if !l.topology.current(e.key, e.sighting, now) {
			l.remove(s)
		}
	}) {
		l.swept += bucketsAtOnce
		b.StayAwake()
	} else {
		l.swept, l.nextSweep = 0, b.Now+int64(sweepEvery)
	}
}

// visit runs do on the owner, if there is a table.
func visit(e *dataplane.Engine, do func(l *learner, now sighting)) {
	e.Visit(owner, func(w *dataplane.Worker) {
		if l, ok := dataplane.Kept[*learner](w, learnerName); ok {
			do(l, sightingAt(w.Now()))
		}
	})
}

const bucketsPerVisit = 1024

// forget removes the entries that meet a condition.
func forget(engine *dataplane.Engine, doomed func(entry) bool) {
	for first, more := uint32(0), true; more; first += bucketsPerVisit {
		more = false
		visit(engine, func(l *learner, _ sighting) {
			more = l.each(first, bucketsPerVisit, func(s slot, e entry) {
				if doomed(e) {
					l.remove(s)
				}
			})
		})
	}
}
