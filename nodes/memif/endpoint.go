package memif

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"weft/dataplane/control"
	"weft/nodes/memif/protocol"
)

// pause is the time between a slave's attempts, and the least between a master's sessions. Each
// change costs a build, so a peer must not be able to cause them without limit.
const pause = 100 * time.Millisecond

// endpoint is our end of a link, across all its connections. It lasts while any device refers to it.
type endpoint struct {
	driver
	log     *slog.Logger
	refresh func()
	life    context.Context
	end     context.CancelFunc
	// listener is a master's. The connection that it is serving holds turn.
	listener *listener
	turn     sync.Mutex
	missed   atomic.Uint64

	mutex   sync.Mutex
	current *state
	devices int
}

// state is a session, or why there is none.
type state struct {
	session *protocol.Session
	problem string
	users   atomic.Int32 // devices, and the endpoint while it is the current one
}

func (s *state) use() *state {
	s.users.Add(1)
	return s
}

func (s *state) leave() {
	if s.users.Add(-1) == 0 && s.session != nil {
		s.session.Close()
	}
}

// newEndpoint takes a master's socket at once, since that can fail. No peer hears of the endpoint
// before the build is committed.
func newEndpoint(b *control.Build, d driver) (e *endpoint, err error) {
	e = &endpoint{driver: d, log: b.Log.With("link", d.String()), refresh: b.Refresh}
	e.current = (&state{problem: "waiting for the peer"}).use()
	if d.master {
		if e.listener, err = d.listeners.open(d.Path, b.Log); err != nil {
			return nil, err
		}
		b.OnCommit(func() { e.listener.add(e) })
	} else {
		b.OnCommit(func() { go e.keepDialing() })
	}
	e.life, e.end = context.WithCancel(context.Background())
	return e, nil
}

// currentDevice returns one for the current state, which may be the old one.
func (e *endpoint) currentDevice(old *device) *device {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if old != nil && old.state == e.current {
		return old
	}
	e.devices++
	return &device{e, e.current.use()}
}

func (e *endpoint) release(s *state) {
	s.leave()
	e.mutex.Lock()
	e.devices--
	last := e.devices == 0
	e.mutex.Unlock()
	if last {
		e.end()
		if e.master {
			e.listeners.close(e.listener, e)
		}
	}
}

// become changes the state, and reports whether that is news.
func (e *endpoint) become(next *state) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if next.session == nil && next.problem == e.current.problem {
		return false
	}
	e.current.leave()
	e.current = next.use()
	if e.devices > 0 {
		e.refresh()
	}
	return e.devices > 0
}

// follow takes the outcome of a handshake, and returns when there is no session any more.
func (e *endpoint) follow(session *protocol.Session, err error) {
	if err == nil {
		e.log.Info("connected", "peer", session.Peer)
		e.become(&state{session: session})
		err = session.Wait(e.life)
	}
	if e.become(&state{problem: err.Error()}) {
		e.log.Warn("not connected", "cause", err)
	}
}

func (e *endpoint) keepDialing() {
	for ; e.life.Err() == nil; time.Sleep(pause) {
		e.follow(e.Dial(e.life))
	}
}

// admit gives a slave the turn. One that comes back at once waits for its last session to be wound up.
func (e *endpoint) admit(r protocol.Request) error {
	if !r.Knows(e.Secret) {
		return errors.New("the secret is wrong")
	}
	for range 5 {
		if e.turn.TryLock() {
			return nil
		}
		time.Sleep(pause / 2)
	}
	return errors.New("the interface has a peer already")
}

// serve follows the handshake of a slave that was admitted, and then gives up its turn.
func (e *endpoint) serve(session *protocol.Session, err error) {
	e.follow(session, err)
	time.AfterFunc(pause, e.turn.Unlock)
}
