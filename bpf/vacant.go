package bpf

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse says that a process has a socket on a device.
var ErrInUse = errors.New("a running program is using it")

// WhileVacant runs a function while it holds a device's first queue, which one socket at a time can
// have. That is a lock which no process can leave behind, and which takes privileges to hold.
func WhileVacant(device int, do func() error) error {
	fd, err := openSocket()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		defer func() { _ = unix.Munmap(page) }()
		err = cmp.Or(register(fd, page), sizeRings(fd, 1), bind(fd, &unix.SockaddrXDP{Ifindex: uint32(device), Flags: unix.XDP_COPY}))
	}
	if errors.Is(err, unix.EBUSY) {
		return ErrInUse
	} else if err != nil {
		return explain("cannot tell whether it is in use", err, nil)
	}
	return do()
}
