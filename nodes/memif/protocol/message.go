// Package protocol is version 2.0 of memif, the shared-memory packet interface of VPP and DPDK: the
// handshake on a Unix socket, and the rings. The client makes the memory and the server maps it.
// Neither trusts the other: a peer that breaks the rules only ends its own session.
package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

const (
	version     = 2 << 8
	messageSize = 128
	// MaxSecret is the length of the longest secret.
	MaxSecret = 23
)

type kind uint16

const (
	kindAck kind = iota + 1
	kindHello
	kindInit
	kindAddRegion
	kindAddRing
	kindConnect
	kindConnected
	kindDisconnect
)

// The bodies of messages, as they are laid out after the kind, without padding.
type (
	ack   struct{}
	hello struct {
		Name                               [32]byte
		MinVersion, MaxVersion, LastRegion uint16
		LastToClient, LastToServer         uint16
		MaxLog2Size                        uint8
	}
	introduction struct {
		Version uint16
		ID      uint32
		Mode    uint8 // 0 for Ethernet
		Secret  [MaxSecret + 1]byte
		Name    [32]byte
	}
	addRegion struct {
		Index uint16
		Size  uint64
	}
	addRing struct {
		Flags, Index, Region uint16
		Offset               uint32
		Log2Size             uint8
		PrivateHeader        uint16
	}
	connect    struct{ Interface [32]byte }
	disconnect struct {
		Code   uint32
		Reason [96]byte
	}
)

// toServer is the flag of a ring that carries packets from the client.
const toServer = 1

type body interface {
	ack | hello | introduction | addRegion | addRing | connect | disconnect
}

// file is a bare descriptor. An os.File would have the runtime's poller woken by every interrupt.
type file int

const noFile file = -1

func (f file) close() {
	if f != noFile {
		_ = unix.Close(int(f))
	}
}

// message is one that was received.
type message struct {
	kind kind
	body []byte
	file file // that came with it, or none
}

func decode[B body](m message) (b B) {
	_, _ = binary.Decode(m.body, binary.NativeEndian, &b) // every body fits a message
	return b
}

func encode[B body](k kind, b B) []byte {
	data := make([]byte, messageSize)
	binary.NativeEndian.PutUint16(data, uint16(k))
	_, _ = binary.Encode(data[2:], binary.NativeEndian, &b)
	return data
}

func text(field []byte) string {
	before, _, _ := bytes.Cut(field, []byte{0})
	return string(before)
}

// setText leaves the last byte zero, since peers read the field as a C string.
func setText(field []byte, s string) { copy(field[:len(field)-1], s) }

func name(s string) (field [32]byte) {
	setText(field[:], s)
	return field
}

func send(conn *net.UnixConn, data []byte, f file) error {
	var rights []byte
	if f != noFile {
		rights = unix.UnixRights(int(f))
	}
	_, _, err := conn.WriteMsgUnix(data, rights, nil)
	return err
}

var errGone = errors.New("the peer has gone")

// receive returns the next message, or an error if that ends the connection.
func receive(conn *net.UnixConn) (m message, err error) {
	data, control := make([]byte, messageSize+1), make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := conn.ReadMsgUnix(data, control)
	m = message{kind(binary.NativeEndian.Uint16(data)), data[2:], firstFile(control[:max(controlLen, 0)])}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET):
		err = errGone
	case err != nil:
	case n != messageSize:
		err = fmt.Errorf("a message is not of %d bytes", messageSize)
	case m.kind == kindDisconnect:
		reason := decode[disconnect](m).Reason
		err = fmt.Errorf("the peer disconnected, saying %q", text(reason[:]))
	}
	if err != nil || m.kind != kindAddRegion && m.kind != kindAddRing {
		m.file.close()
		m.file = noFile
	}
	return m, err
}

// firstFile closes any descriptors after the first.
func firstFile(control []byte) file {
	first := noFile
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // none, if it is of another type
		for _, fd := range fds {
			if first == noFile {
				first = file(fd)
			} else {
				file(fd).close()
			}
		}
	}
	return first
}

func expect(conn *net.UnixConn, k kind) (message, error) {
	m, err := receive(conn)
	if err == nil && m.kind != k {
		m.file.close()
		err = unexpected(m)
	}
	return m, err
}

func unexpected(m message) error { return fmt.Errorf("a message of type %d is out of place", m.kind) }
