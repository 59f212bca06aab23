package protocol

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

const network = "unixpacket"

// Listen makes a socket file that only its owner can use. It replaces one that nobody listens on,
// and no other file.
func Listen(path string) (*net.UnixListener, error) {
	if err := removeStale(path); err != nil {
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

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists, and is not a socket", path)
	}
	conn, err := dial(path)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return os.Remove(path)
	case err == nil:
		_ = conn.Close()
	case !errors.Is(err, unix.EPROTOTYPE):
		return err
	}
	return fmt.Errorf("another program listens at %s", path)
}

func dial(path string) (*net.UnixConn, error) {
	return net.DialUnix(network, nil, &net.UnixAddr{Net: network, Name: path})
}
