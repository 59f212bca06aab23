// Package private makes socket files that only their owner can use.
package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrInUse says that a socket is not stale.
var ErrInUse = errors.New("another program listens")

// Listen makes a socket of the network "unix" or "unixpacket". It replaces one that nobody listens on,
// and no other file.
func Listen(network, path string) (*net.UnixListener, error) {
	if err := removeStale(network, path); err != nil {
		return nil, err
	}
	// The file takes the socket's mode, so there is no moment in which others can connect.
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) (err error) {
		return errors.Join(c.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	l, err := config.Listen(context.Background(), network, path)
	if err != nil {
		return nil, err
	}
	return l.(*net.UnixListener), nil
}

func removeStale(network, path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists, and is not a socket", path)
	}
	conn, err := net.Dial(network, path)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(path)
	case err == nil:
		_ = conn.Close()
	case !errors.Is(err, unix.EPROTOTYPE):
		return err
	}
	return fmt.Errorf("%w at %s", ErrInUse, path)
}
