package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// handshakeTime bounds how long a silent peer can hold a connection that is not yet a session.
const handshakeTime = 10 * time.Second

// Session is a connection with its rings. One thread at a time may use each ring.
type Session struct {
	// Peer is what the other program calls itself.
	Peer      string
	Receivers []*Receiver
	Senders   []*Sender

	conn    *net.UnixConn
	files   []file
	memory  memory
	alarm   alarm
	failure atomic.Pointer[error]
}

// establish runs one side of the handshake. If that fails, the peer is told why.
func establish(ctx context.Context, conn *net.UnixConn, handshake func(*Session) error) (*Session, error) {
	s := &Session{conn: conn}
	defer context.AfterFunc(ctx, s.stopListening)()
	err := cmp.Or(conn.SetDeadline(time.Now().Add(handshakeTime)), s.alarm.open())
	if err == nil {
		err = cmp.Or(handshake(s), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		s.hangUp(err)
		s.Close()
		return nil, err
	}
	return s, nil
}

// stopListening ends a read of the socket that is under way. It never blocks.
func (s *Session) stopListening() { _ = s.conn.CloseRead() }

func (s *Session) hangUp(why error) {
	var d disconnect
	setText(d.Reason[:], why.Error())
	_ = s.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = send(s.conn, encode(kindDisconnect, d), noFile) // the peer may have gone
	_ = s.conn.Close()
}

// Wait returns when the peer goes or breaks the rules, or the context ends, and says which. The
// connection is then over, but the rings can be used until [Session.Close].
func (s *Session) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.fail(errors.New("the interface was closed")) })()
	m, err := receive(s.conn)
	if err == nil {
		m.file.close()
		err = unexpected(m)
	}
	s.fail(err)
	err = *s.failure.Load()
	s.hangUp(err)
	return err
}

func (s *Session) fail(why error) {
	if s.failure.CompareAndSwap(nil, &why) {
		s.stopListening()
	}
}

// Failed reports whether the session is over.
func (s *Session) Failed() bool { return s.failure.Load() != nil }

// Touch runs work on the shared memory, unless the session is over, and reports whether it ran to
// its end. The peer can take the memory away at any moment, so all use of a ring belongs in here.
func (s *Session) Touch(work func()) (finished bool) {
	if s.Failed() {
		return false
	}
	before := debug.SetPanicOnFault(true)
	defer func() {
		if debug.SetPanicOnFault(before); finished {
			return
		}
		cause := recover()
		if fault, ok := cause.(interface{ Addr() uintptr }); !ok || !s.memory.holds(fault.Addr()) {
			panic(cause)
		}
		s.fail(errors.New("the peer has shrunk the shared memory"))
	}()
	work()
	return true
}

// Memory returns all regions, which the positions in rings index.
func (s *Session) Memory() []byte { return s.memory.bytes }

// String gives the numbers of queues, and the size of the first ring.
func (s *Session) String() string {
	return fmt.Sprintf("%d rx and %d tx queues, ring %d", len(s.Receivers), len(s.Senders), len(s.Receivers[0].slots))
}

// Close frees the session. Nothing may use its rings any more.
func (s *Session) Close() {
	_ = s.conn.Close()
	for _, f := range s.files {
		f.close()
	}
	s.memory.unmap()
	s.alarm.close()
}
