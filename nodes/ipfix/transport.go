package ipfix

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane/control"
)

// patience is how long a collector may take to accept a connection, or a message.
const patience = 30 * time.Second

func (d *definition) messageRoom() int {
	switch {
	case d.network != "udp":
		return 1<<16 - 1
	case d.to.Addr().Is4():
		return d.mtu - 20 - 8
	}
	return d.mtu - 40 - 8
}

// socket is a connection that ends with its context.
type socket struct {
	net.Conn
	forget func() bool
}

func (d *definition) dial(ctx context.Context) (io.WriteCloser, error) {
	dialer := net.Dialer{Timeout: patience}
	if from := netip.AddrPortFrom(d.from, 0); d.from.IsValid() && d.network == "udp" {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(from)
	} else if d.from.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(from)
	}
	conn, err := dialer.DialContext(ctx, d.network, d.to.String())
	if err != nil {
		return nil, err
	}
	if d.network == "tcp" {
		go func() { // a collector sends nothing, so this finds its close before a message is written into the void
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}()
	}
	return socket{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
}

func (s socket) Write(message []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return s.Conn.Write(message)
}

func (s socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

// file is messages one after another (RFC 5655).
type file struct{ *os.File }

func (d *definition) openFile(context.Context) (io.WriteCloser, error) {
	f, err := os.OpenFile(d.path, os.O_RDWR|os.O_APPEND|os.O_CREATE|unix.O_NONBLOCK, 0o640)
	if err != nil {
		return nil, err
	}
	start := words(version)
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", d.path), f.Close())
	} else if _, _ = f.ReadAt(start, 0); !bytes.Equal(start, words(version)) { // an empty one leaves it as it was
		return nil, errors.Join(fmt.Errorf("%s exists, and is not an IPFIX file", d.path), f.Close())
	}
	return &file{f}, nil
}

// Write leaves no part of a message behind, since nothing after that could be read.
func (f *file) Write(message []byte) (int, error) {
	n, err := f.File.Write(message)
	if err != nil && n > 0 {
		if end, lost := f.Seek(0, io.SeekCurrent); lost == nil {
			err = errors.Join(err, f.Truncate(end-int64(n)))
		}
	}
	return n, err
}

// moved reports whether the file has been rotated: renamed, deleted or emptied.
func (f *file) moved() bool {
	ours, _ := f.Stat()
	theirs, err := os.Stat(f.Name())
	return err != nil || !os.SameFile(ours, theirs) || theirs.Size() == 0
}

// chooseTransport leaves the collector without one if this build may not touch its destination.
func (k *collector) chooseTransport(b *control.Build, offline *control.Offline) error {
	switch {
	case offline != nil && offline.Check:
		return nil
	case k.network != "file":
		if offline == nil || offline.Connect {
			k.open = k.dial
		}
		return nil
	}
	_, err := os.Lstat(k.path)
	existed := !errors.Is(err, fs.ErrNotExist)
	if existed && offline != nil && !offline.Overwrite {
		b.Log.Warn("a replay alters no existing file, so IPFIX does not go there; give --overwrite, or move it away", "file", k.path)
		return nil
	}
	out, err := k.openFile(k.ctx)
	if err != nil {
		return err
	}
	if k.open = k.openFile; !existed {
		b.OnAbort(func() { _ = os.Remove(k.path) }) // it is empty
	} else if offline != nil {
		b.OnCommit(func() {
			if err := os.Truncate(k.path, 0); err != nil {
				k.problem.Store(&err)
			}
		})
	}
	return out.Close()
}
