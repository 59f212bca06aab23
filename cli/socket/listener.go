// Package socket is the daemon's control socket, and its client. They speak HTTP.
package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"weft/dataplane/private"
)

// DefaultPath is where the socket is, unless another place is chosen.
const DefaultPath = "/run/weft/weft.sock"

// Listener is a control socket. Clients that come before it is served wait.
type Listener struct {
	*net.UnixListener
	path       string
	owned      atomic.Bool
	successors chan *net.UnixConn
}

// Reserve makes the socket, for its owner alone or for one group too. It replaces that of a daemon
// that is gone, and no other file.
func Reserve(path, group string) (*Listener, error) {
	gid, err := findGroup(group)
	if err != nil {
		return nil, err
	}
	if err := checkPath(path); err != nil {
		return nil, err
	}
	if err := makeDirs(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("%w; choose another place with --socket", err)
	}
	l, err := private.Listen("unix", path)
	if errors.Is(err, private.ErrInUse) {
		return nil, fmt.Errorf("a daemon is already running at %s", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot make the control socket: %w", err)
	}
	if group != "" {
		if err = os.Chown(path, -1, gid); err == nil {
			err = os.Chmod(path, 0o660)
		}
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	listener := newListener(l, path)
	listener.Own(true)
	return listener, nil
}

func checkPath(path string) error {
	if path == "" || path[0] == '@' { // an abstract socket has no permissions
		return fmt.Errorf("the control socket must be a file, and %q is none", path)
	}
	if longest := len(unix.RawSockaddrUnix{}.Path) - 1; len(path) > longest {
		return fmt.Errorf("the path of a socket has at most %d bytes, and %s has more", longest, path)
	}
	return nil
}

// makeDirs makes the directories that are missing, so that the group can pass them whatever the umask.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDirs(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil { // another daemon may be making it too
		return err
	}
	return os.Chmod(dir, 0o755)
}

func findGroup(name string) (gid int, err error) {
	if gid, err := strconv.ParseUint(name, 10, 31); err == nil || name == "" {
		return int(gid), nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(group.Gid)
}
