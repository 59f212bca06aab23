package protocol

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A ring's interrupt is an eventfd. The peer shares its flags and its count, and so could make a
// plain read or write of it block for good. Neither is used.

func newEventFile() (file, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return noFile, fmt.Errorf("cannot make an eventfd: %w", err)
	}
	return file(fd), nil
}

func (f file) checkEventFile() error {
	if target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f)); target != "anon_inode:[eventfd]" {
		return errors.New("a ring's interrupt is not an eventfd")
	}
	return nil
}

// drain zeroes an eventfd's count.
func (f file) drain() {
	var count [8]byte
	into := unix.Iovec{Base: &count[0], Len: 8}
	const noOffset = ^uintptr(0)
	_, _, _ = unix.RawSyscall6(unix.SYS_PREADV2, uintptr(f), uintptr(unsafe.Pointer(&into)), 1, noOffset, 0, unix.RWF_NOWAIT)
}

// alarm has the kernel signal eventfds, which it does without blocking, as the notice that an
// asynchronous poll is complete. The poll is of a file of our own that is always ready.
type alarm struct {
	context uintptr
	ready   file
}

// iocb is the request of io_submit(2).
type iocb struct {
	_             [2]uint64
	operation, _  uint16
	file          uint32
	events        uint64
	_             [3]uint64
	flags, notify uint32
}

func (a *alarm) open() (err error) {
	if a.ready, err = newEventFile(); err != nil {
		return err
	}
	const depth = 8 // the system's total is limited, and the kernel adds room for each CPU
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, depth, uintptr(unsafe.Pointer(&a.context)), 0); errno != 0 {
		return fmt.Errorf("cannot set up interrupts, for which memif needs io_setup(2): %w", errno)
	}
	return nil
}

// request returns what [alarm.raise] needs to signal an eventfd.
func (a *alarm) request(interrupt file) *iocb {
	const poll, notifyByEventFile = 5, 1
	return &iocb{operation: poll, file: uint32(a.ready), events: unix.POLLOUT, flags: notifyByEventFile, notify: uint32(interrupt)}
}

func (a *alarm) raise(request *iocb) {
	for range 3 {
		if _, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, a.context, 1, uintptr(unsafe.Pointer(&request))); errno != unix.EAGAIN {
			return
		}
		// Completions are of no interest, and are cleared only when they leave no room.
		var completions [64][4]uint64
		var noWait unix.Timespec
		_, _, _ = unix.RawSyscall6(unix.SYS_IO_GETEVENTS, a.context, 0, uintptr(len(completions)),
			uintptr(unsafe.Pointer(&completions)), uintptr(unsafe.Pointer(&noWait)), 0)
	}
}

func (a *alarm) close() {
	a.ready.close()
	if context := a.context; context != 0 {
		go func() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, context, 0, 0) }() // it takes tens of milliseconds
	}
}
