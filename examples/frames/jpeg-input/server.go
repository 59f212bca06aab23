package main

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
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
	address atomic.Pointer[string] // where it listens, or why it does not yet
	frames  *dataplane.Inlet[frame]
	limits  atomic.Pointer[limits]
	stop    func()
	running sync.WaitGroup
}

func listen(setup *dataplane.Setup, address string, most *limits) (*server, error) {
	frames, err := dataplane.NewInlet[frame](setup, maxWaiting)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{frames: frames, stop: stop}
	s.limits.Store(most)
	// The build or the daemon that this one replaces keeps the port until the change is made.
	if err = s.open(ctx, address); errors.Is(err, syscall.EADDRINUSE) {
		s.address.Store(new(address + " (in use; waiting)"))
		s.running.Go(func() {
			for ctx.Err() == nil && s.open(ctx, address) != nil {
				time.Sleep(50 * time.Millisecond)
			}
		})
	} else if err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

func (s *server) open(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	s.address.Store(new(listener.Addr().String()))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for range maxSenders {
		s.running.Go(func() { s.accept(ctx, listener) })
	}
	return nil
}

func (s *server) accept(ctx context.Context, listener net.Listener) {
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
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
	s.frames.Close()
	s.running.Wait()
}
