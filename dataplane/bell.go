package dataplane

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Bell lets one thread sleep until others bring it work. Ringing costs one load while the thread
// is awake, and never blocks.
//
// The sleeper calls Arm, looks for work once more, and only if there is none calls Wait. Others
// publish their work, and then call Ring.
type Bell struct {
	fd      int // an eventfd
	armed   atomic.Bool
	watched []unix.PollFd
}

// NewBell makes a bell.
func NewBell() (*Bell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot make an eventfd: %w", err)
	}
	return &Bell{fd: fd}, nil
}

// Arm says whether the thread is about to sleep.
func (b *Bell) Arm(armed bool) { b.armed.Store(armed) }

// Ring ends the thread's sleep.
func (b *Bell) Ring() {
	if b.armed.Load() && b.armed.Swap(false) {
		one := [8]byte{1}
		_, _ = unix.Write(b.fd, one[:])
	}
}

// brokenNap is the longest sleep while a descriptor cannot be watched, since it may yet bring work.
const brokenNap = 10 * time.Millisecond

// Wait sleeps until the bell rings, one of the descriptors is readable or the time is up. A
// descriptor that has failed or hung up shortens the sleep, but cannot prevent it.
func (b *Bell) Wait(descriptors []int, limit time.Duration) {
	b.watched = append(b.watched[:0], unix.PollFd{Fd: int32(b.fd), Events: unix.POLLIN})
	for _, fd := range descriptors {
		b.watched = append(b.watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	if b.poll(limit) {
		b.poll(min(limit, brokenNap))
	}
	if b.watched[0].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(b.fd, count[:])
	}
}

// poll sleeps once. It stops watching descriptors that are broken, and reports whether there were any.
func (b *Bell) poll(limit time.Duration) (broken bool) {
	timeout := unix.NsecToTimespec(int64(limit))
	_, _ = unix.Ppoll(b.watched, &timeout, nil) // an interruption is just an early waking
	for i := range b.watched {
		if w := &b.watched[i]; w.Revents&(unix.POLLERR|unix.POLLHUP|unix.POLLNVAL) != 0 {
			w.Fd, broken = -1, true
		}
	}
	return broken
}

// Close frees the bell, once nobody waits on it.
func (b *Bell) Close() {
	b.Arm(false)
	_ = unix.Close(b.fd)
}
