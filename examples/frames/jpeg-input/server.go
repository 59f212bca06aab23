package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"weft/dataplane"
)

const (
	// maxSenders and maxWaiting bound the memory that decoded frames take.
	maxSenders, maxWaiting = 4, 4
	// maxSilence frees the place of a sender that has gone without a word.
	maxSilence = time.Minute
)

// server reads and decodes frames, off the workers. While the inlet is full it does not read, and
// TCP then holds the sender up.
type server struct {
	listener net.Listener
	frames   *dataplane.Inlet[frame]
	limits   atomic.Pointer[limits]
	stop     func()
	running  sync.WaitGroup
}

func listen(setup *dataplane.Setup, address string, most *limits) (*server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	frames, err := dataplane.NewInlet[frame](setup, maxWaiting)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{listener: listener, frames: frames, stop: stop}
	s.limits.Store(most)
	for range maxSenders {
		s.running.Go(func() { s.accept(ctx) })
	}
	return s, nil
}

func (s *server) accept(ctx context.Context) {
	for ctx.Err() == nil {
		if conn, err := s.listener.Accept(); err == nil {
			s.serve(ctx, conn)
		} else if ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond) // such as for lack of descriptors
		}
	}
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for conn.SetReadDeadline(time.Now().Add(maxSilence)) == nil {
		var first [1]byte
		if _, err := io.ReadFull(conn, first[:]); err != nil {
			return
		}
		f, err := readFrame(conn, int(first[0]), *s.limits.Load())
		if !s.frames.Put(f) || err != nil {
			return
		}
	}
}

// Release implements [dataplane.State].
func (s *server) Release() {
	s.stop()
	_ = s.listener.Close()
	s.frames.Close()
	s.running.Wait()
}
