package socket

import (
	"context"
	"net"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"
)

type peerKey struct{}

// withPeer notes the name of the user at the other end, as the kernel gives it.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	name := "unknown"
	if c, ok := conn.(*net.UnixConn); ok {
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // if it has closed, it gives no command
				if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
					name = UserName(int(peer.Uid))
				}
			})
		}
	}
	return context.WithValue(ctx, peerKey{}, name)
}

// UserName returns the name of a user, or else the number.
func UserName(id int) string {
	if u, err := user.LookupId(strconv.Itoa(id)); err == nil {
		return u.Username
	}
	return strconv.Itoa(id)
}
