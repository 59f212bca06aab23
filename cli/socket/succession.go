package socket

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Successors yields the connections of those who ask to take the daemon's place, and may.
func (l *Listener) Successors() <-chan *net.UnixConn { return l.successors }

// admitSuccessor turns away even the daemon's group, since a successor gets its devices and its memory.
func (l *Listener) admitSuccessor(w http.ResponseWriter, r *http.Request) {
	hijacked, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	conn, status, text := hijacked.(*net.UnixConn), http.StatusSwitchingProtocols, ""
	if !Trusted(conn) {
		status, text = http.StatusForbidden, "only root and the daemon's own user may take it over"
	}
	response := http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, ContentLength: int64(len(text)), Body: io.NopCloser(strings.NewReader(text))}
	if response.Write(conn) == nil && text == "" {
		select {
		case l.successors <- conn:
			return
		case <-r.Context().Done():
		}
	}
	_ = conn.Close()
}

// Trusted reports whether the other end of a connection is root or this process's own user.
func Trusted(conn *net.UnixConn) (trusted bool) {
	_ = withFD(conn, func(fd int) { // if it fails, nobody is
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		trusted = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
	})
	return trusted
}

func withFD(conn syscall.Conn, use func(fd int)) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { use(int(fd)) })
}

// AskToSucceed returns a connection to the daemon at a path, on which that awaits a successor.
func AskToSucceed(ctx context.Context, path string) (*net.UnixConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, fmt.Errorf("there is no daemon to take over: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := upgrade(conn); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the daemon at %s cannot be taken over: %w", path, err)
	}
	return conn.(*net.UnixConn), nil
}

func upgrade(conn net.Conn) error {
	if _, err := io.WriteString(conn, "POST /takeover HTTP/1.1\r\nHost: weft\r\n\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) // nothing follows it until we speak
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	text, err := io.ReadAll(response.Body)
	return errors.Join(errors.New(strings.TrimSpace(string(text))), err)
}

// FD returns the socket's descriptor, which stays the listener's.
func (l *Listener) FD() (fd int, err error) {
	err = withFD(l.UnixListener, func(found int) { fd = found })
	return fd, err
}

// Inherit keeps the descriptor of another daemon's socket. Until [Listener.Own], closing it leaves the file.
func Inherit(fd int, path string) (*Listener, error) {
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	inherited, err := net.FileListener(file)
	if err != nil {
		return nil, fmt.Errorf("cannot take the control socket: %w", err)
	}
	l, ok := inherited.(*net.UnixListener)
	if !ok {
		return nil, errors.Join(errors.New("the control socket is not a Unix socket"), inherited.Close())
	}
	return newListener(l, path), nil
}

func newListener(l *net.UnixListener, path string) *Listener {
	l.SetUnlinkOnClose(false)
	return &Listener{UnixListener: l, path: path, successors: make(chan *net.UnixConn)}
}

// Own says whether closing the listener is to remove the socket's file.
func (l *Listener) Own(owned bool) { l.owned.Store(owned) }

// Close stops listening.
func (l *Listener) Close() error {
	if l.owned.Swap(false) {
		_ = os.Remove(l.path) // a later daemon would replace it
	}
	return l.UnixListener.Close()
}
