package kafka

import (
	"log/slog"
	"sync"
	"time"
)

// logEvery keeps what fails and mends by turns from filling the log.
const logEvery = time.Minute

// trouble is whether something works, and how it last failed. The log has the start and the end of each failure.
type trouble struct {
	log          *slog.Logger
	what, mended string

	mu        sync.Mutex
	now, last error
	at        time.Time // of the last
	loggedAt  time.Time
	logged    bool // the present failure
}

// note takes the outcome of a try, and returns it.
func (t *trouble) note(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.now = err; err != nil {
		t.last, t.at = err, time.Now()
	}
	if err != nil && !t.logged && time.Since(t.loggedAt) > logEvery {
		t.logged, t.loggedAt = true, t.at
		t.log.Error(t.what, "cause", err)
	} else if err == nil && t.logged {
		t.logged = false
		t.log.Info(t.mended)
	}
	return err
}

func (t *trouble) failure() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.now
}

// latest returns the last failure of any, even if it is over.
func latest(troubles ...*trouble) (at time.Time, text string) {
	for _, t := range troubles {
		t.mu.Lock()
		if t.at.After(at) {
			at, text = t.at, t.last.Error()
		}
		t.mu.Unlock()
	}
	return at, text
}
