package memif

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"weft/nodes/memif/protocol"
)

// maxHandshakes bounds the descriptors that slaves can tie up on one socket before they are connected.
const maxHandshakes = 16

// listeners is the sockets that a system's masters share. Only builds use it.
type listeners struct{ byPath map[string]*listener }

// listener passes each slave that connects to the master whose number it asks for.
type listener struct {
	socket *net.UnixListener
	log    *slog.Logger
	users  int
	start  func()
	stop   context.CancelFunc

	mutex   sync.Mutex
	masters map[uint32]*endpoint
	refusal string // the last one logged, since slaves try again and again
}

func (all *listeners) open(path string, log *slog.Logger) (*listener, error) {
	l := all.byPath[path]
	if l == nil {
		socket, err := protocol.Listen(path)
		if err != nil {
			return nil, fmt.Errorf("cannot make the memif socket: %w", err)
		}
		ctx, stop := context.WithCancel(context.Background())
		l = &listener{socket: socket, log: log.With("socket", path), stop: stop, masters: map[uint32]*endpoint{}}
		// Some slaves try only once, so none is answered before all masters of the first build are there.
		l.start = sync.OnceFunc(func() { time.AfterFunc(pause/10, func() { l.run(ctx) }) })
		all.byPath[path] = l
	}
	l.users++
	return l, nil
}

func (all *listeners) close(l *listener, e *endpoint) {
	l.mutex.Lock()
	if l.masters[e.ID] == e { // its successor may have taken its place
		delete(l.masters, e.ID)
	}
	l.mutex.Unlock()
	if l.users--; l.users == 0 {
		l.stop()
		_ = l.socket.Close()
		delete(all.byPath, e.Path)
	}
}

func (l *listener) add(e *endpoint) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.masters[e.ID] = e
	l.start()
}

func (l *listener) run(ctx context.Context) {
	handshakes := make(chan struct{}, maxHandshakes)
	for ctx.Err() == nil {
		conn, err := l.socket.AcceptUnix()
		if err != nil { // for lack of descriptors, or because the socket is closed
			time.Sleep(pause)
			continue
		}
		handshakes <- struct{}{}
		go func() {
			var master *endpoint
			session, err := protocol.Accept(ctx, conn, func(r protocol.Request) (err error) {
				master, err = l.admit(r)
				return err
			})
			if <-handshakes; master != nil {
				master.serve(session, err)
			} else if ctx.Err() == nil {
				l.logRefusal(err)
			}
		}()
	}
}

func (l *listener) admit(r protocol.Request) (*endpoint, error) {
	l.mutex.Lock()
	master := l.masters[r.ID]
	l.mutex.Unlock()
	if master == nil {
		return nil, fmt.Errorf("there is no master with id %d", r.ID)
	}
	if err := master.admit(r); err != nil {
		return nil, err
	}
	return master, nil
}

func (l *listener) logRefusal(why error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if why.Error() != l.refusal {
		l.refusal = why.Error()
		l.log.Warn("refused a memif slave", "cause", why)
	}
}
