package lab

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"weft/vector"
)

// Transfer sends so many random bytes from one host to another by TCP, and checks that they arrive intact.
func Transfer(ctx context.Context, from, to *Host, address string, size int64) error {
	deadline, _ := ctx.Deadline()
	listener, err := to.Listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	sender, err := from.Dial(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer sender.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	receiver, err := listener.Accept()
	if err != nil {
		return err
	}
	defer receiver.Close()
	if err := errors.Join(sender.SetDeadline(deadline), receiver.SetDeadline(deadline)); err != nil {
		return err
	}

	sent, received, done := crc32.NewIEEE(), crc32.NewIEEE(), make(chan error, 1)
	go func() {
		_, err := io.CopyN(io.MultiWriter(sender, sent), rand.NewChaCha8([32]byte{}), size)
		done <- errors.Join(err, sender.Close())
	}()
	n, err := io.Copy(received, receiver)
	if err := errors.Join(err, <-done); err != nil {
		return fmt.Errorf("after %d bytes: %w", n, err)
	}
	if n != size || received.Sum32() != sent.Sum32() {
		return fmt.Errorf("%d bytes of %d arrived, with CRC %08x for %08x", n, size, received.Sum32(), sent.Sum32())
	}
	return nil
}

// Ping sends an IPv4 echo request, once a second up to five times, and returns how long its reply took.
func Ping(ctx context.Context, from *Host, address string) (time.Duration, error) {
	conn, err := from.Dial(ctx, "ip4:icmp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	var request vector.ICMP
	request.Fill(vector.ICMPEcho, 0, rand.Uint32())
	vector.Sum(0).Seal(request[:], vector.ICMPChecksum)
	for range 5 {
		began := time.Now()
		if _, err = conn.Write(request[:]); err == nil {
			err = awaitReply(conn, request.Rest())
		}
		if err == nil {
			return time.Since(began), nil
		}
	}
	return 0, err
}

func awaitReply(conn net.Conn, rest uint32) error {
	packet := make([]byte, 1500)
	for err := conn.SetReadDeadline(time.Now().Add(time.Second)); ; {
		if err != nil {
			return err
		}
		_, err = conn.Read(packet)
		if reply := (*vector.ICMP)(packet[vector.IP4Len:]); err == nil && reply.Type() == vector.ICMPEchoReply && reply.Rest() == rest {
			return nil
		}
	}
}
