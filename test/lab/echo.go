package lab

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
)

// Echo sends back whatever each of a listener's connections receives, until the listener is closed.
func Echo(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go EchoOne(conn)
	}
}

// EchoOne sends back whatever a connection receives, and closes it at the end.
func EchoOne(conn net.Conn) {
	defer conn.Close()
	// The wrappers keep the copy from splicing, which takes a pipe for each connection.
	_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) // the other end sees any failure
}

// Bounce sends so many random bytes to an [Echo], and checks that they come back intact.
func Bounce(ctx context.Context, conn net.Conn, size int) error {
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	sent, received, done := make([]byte, size), make([]byte, size), make(chan error, 1)
	_, _ = rand.Read(sent) // it cannot fail
	go func() {
		_, err := conn.Write(sent)
		done <- err
	}()
	n, err := io.ReadFull(conn, received)
	if err := errors.Join(err, <-done); err != nil {
		return fmt.Errorf("after %d bytes: %w", n, err)
	}
	if !bytes.Equal(sent, received) {
		return fmt.Errorf("the data of %v came back changed", conn.LocalAddr())
	}
	return nil
}
