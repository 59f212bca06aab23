package dataplane

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newTestBell(t *testing.T) *Bell {
	t.Helper()
	b, err := NewBell()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// pipeEnd returns one end of a pipe, after doing something to the other.
func pipeEnd(t *testing.T, end int, toOther func(fd int) error) int {
	t.Helper()
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	if err := toOther(fds[1-end]); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Close(fds[end]) })
	return fds[end]
}

// wakes reports whether a sleep ends long before its limit.
func wakes(b *Bell, descriptors ...int) bool {
	began := time.Now()
	b.Wait(descriptors, time.Minute)
	return time.Since(began) < time.Minute
}

func TestBellWakes(t *testing.T) {
	b := newTestBell(t)
	b.Arm(true)
	if b.Ring(); !wakes(b) {
		t.Error("a ring between arming and sleeping was lost")
	}
	b.Arm(true)
	if time.AfterFunc(5*time.Millisecond, b.Ring); !wakes(b) {
		t.Error("a ring during sleep was lost")
	}
	readable := pipeEnd(t, 0, func(fd int) error {
		t.Cleanup(func() { _ = unix.Close(fd) })
		_, err := unix.Write(fd, []byte{1})
		return err
	})
	if !wakes(b, readable) {
		t.Error("a readable descriptor went unnoticed")
	}
}

// Poll reports these at once, every time, and whether asked to or not.
func TestBrokenDescriptorsDoNotKeepTheSleeperAwake(t *testing.T) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(sockets[0])
	_ = unix.Close(sockets[1])
	for name, fd := range map[string]int{
		"POLLHUP": pipeEnd(t, 0, unix.Close), "POLLERR": pipeEnd(t, 1, unix.Close), "POLLNVAL": 1 << 30, "POLLHUP and POLLIN": sockets[0],
	} {
		b, longest := newTestBell(t), time.Duration(0)
		b.Ring() // nor does a ring while nobody sleeps

		// Several tries, since a signal may end any one sleep.
		for try := 0; try < 20 && longest < brokenNap; try++ {
			began := time.Now()
			b.Wait([]int{fd}, time.Minute)
			longest = max(longest, time.Since(began))
		}
		if longest < brokenNap || longest >= time.Minute {
			t.Errorf("with %s, the longest sleep was %v", name, longest)
		}
	}
}
