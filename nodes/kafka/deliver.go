package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"weft/nodes/kafka/client"
	"weft/nodes/kafka/spool"
)

const (
	// A client that keeps ending is started again after ever longer pauses.
	leastPause, mostPause = 100 * time.Millisecond, 10 * time.Second
	// filesEvery is how often the files of secrets are read again.
	filesEvery = 2 * time.Second
)

// link is how the client stands.
type link struct {
	trouble
	session      atomic.Pointer[session] // nil between two
	restarts     atomic.Uint64
	reconfigured chan struct{}
}

// session is the life of one process.
type session struct {
	context.Context
	*client.Process
	end       context.CancelFunc
	connected atomic.Bool

	mu       sync.Mutex
	awaiting map[string]func(client.Report) // by topic
}

// send returns the last report on a batch, unless the process ends first.
func (s *session) send(t *topic, frames spool.Frames) (client.Report, bool) {
	done := make(chan client.Report, 1)
	s.mu.Lock()
	s.awaiting[t.name] = func(r client.Report) {
		_ = t.delivery.note(failure(r))
		if r.Done {
			delete(s.awaiting, t.name)
			done <- r
		}
	}
	s.mu.Unlock()
	s.Send(client.Batch{Topic: t.name, Frames: frames})
	select {
	case report := <-done:
		return report, true
	case <-s.Done():
		return client.Report{}, false
	}
}

func (s *session) pass(r client.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if take := s.awaiting[r.Topic]; take != nil {
		take(r)
	}
}

// supervise keeps a client running.
func (s *service) supervise() {
	for pause := leastPause; s.ending.Err() == nil; {
		began := time.Now()
		if err := s.runClient(); err != nil {
			_ = s.link.note(err)
			if time.Since(began) > mostPause {
				pause = leastPause
			}
			sleep(s.ending, pause, s.link.reconfigured)
			pause = min(2*pause, mostPause)
		}
	}
}

// runClient returns nil if the client has been ended on purpose.
func (s *service) runClient() error {
	access, err := s.settings().read()
	if err != nil {
		return err
	}
	process, err := client.Start(access, s.engine.CPUs())
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(s.ending)
	defer end()
	context.AfterFunc(ctx, process.Stop)
	s.work.Go(func() {
		defer end()
		for sleep(ctx, filesEvery, s.link.reconfigured) {
			if now, err := s.settings().read(); err == nil && *now != *access { // one that is half written can wait
				return
			}
		}
	})
	current := &session{Context: ctx, Process: process, end: end, awaiting: map[string]func(client.Report){}}
	s.link.session.Store(current)
	defer s.link.session.Store(nil)
	for {
		report, err := process.Next()
		switch {
		case ctx.Err() != nil && err != nil:
			return nil
		case err != nil:
			s.link.restarts.Add(1)
			return err
		case report.Topic == "":
			current.connected.Store(s.link.note(failure(report)) == nil)
		default:
			current.pass(report)
		}
	}
}

func failure(r client.Report) error {
	if r.Error == "" {
		return nil
	}
	return errors.New(r.Error)
}

// deliver gives the client one batch at a time. A batch leaves the spool only once the brokers have it.
func (t *topic) deliver() {
	var buffer *spool.Buffer
	for ctx := t.service.ending; ctx.Err() == nil; {
		from, to := t.spool.Load(), t.service.link.session.Load()
		switch {
		case from == nil:
			sleep(ctx, tendEvery, t.spooled)
			continue
		case to == nil || to.Err() != nil:
			sleep(ctx, leastPause/4, nil)
			continue
		case buffer == nil:
			buffer = new(spool.Buffer)
		}
		batch, err := from.Peek(buffer)
		if err != nil {
			_ = t.delivery.note(fmt.Errorf("cannot read the spool: %w", err))
		}
		if batch.Records == 0 {
			sleep(ctx, tendEvery, t.spooled)
		} else if report, ok := to.send(t, batch.Frames); ok {
			t.delivered.Add(uint64(batch.Records - report.Refused))
			t.lost.Add(uint64(report.Refused))
			from.Delivered(batch)
		}
	}
}
