// Package takeover lets one daemon take another's place without closing its sockets:
//
//	successor                          predecessor
//	hello                         ->
//	                              <-   descriptors, offer      its configuration now stands still
//	loads its configuration
//	the devices that it takes     ->
//	                              <-   a round of state        again, until little has changed
//	applies it                    ->
//	                              <-   the last round, loans   its workers have stopped
//	applies them                  ->
//	                              <-   go                      the one moment of no return
//	starts its workers
//	                              <-   the rest                state that no packet needs
//	                                   ends
//
// Until that moment the successor changes nothing that the two share.
package takeover

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"weft/cli/web"
	"weft/nodes/afxdp"
	"weft/vector"
)

// version changes with whatever an earlier weft would misread. Fields can be added without that.
const version = 2

type hello struct {
	Version      int
	Network      string // its namespace
	WantsRunning bool   // the configuration
}

// offer has, in place of each descriptor, its place among those that were sent.
type offer struct {
	Refusal          string
	Listener, Memory int
	StateDir         []int // none or one
	Layout           vector.Layout
	// Spare is buffers that are the successor's from now on.
	Spare   []vector.Buffer
	Devices []afxdp.Offer
	Running []byte
	// StartupFile and StartupDir go with Running.
	StartupFile, StartupDir string

	HTTP        []int // none or one
	HTTPOptions web.Options
}

// descriptors returns where the offer has each.
func (o *offer) descriptors() []*int {
	all := []*int{&o.Listener, &o.Memory}
	for i := range o.StateDir {
		all = append(all, &o.StateDir[i])
	}
	for i := range o.HTTP {
		all = append(all, &o.HTTP[i])
	}
	for _, device := range o.Devices {
		for i := range device.FDs {
			all = append(all, &device.FDs[i])
		}
	}
	return all
}

// step is every later message. Being of one type, they need no preparation while packets wait.
type step struct {
	Devices []string
	// StoppedAt is set with the last round.
	StoppedAt int64
	Loans     afxdp.Loans
	Go        bool
	// Rest is set with Go, if a round of what was deferred follows.
	Rest bool
}

// wire is the connection between the two. Rounds of state go on it between messages.
type wire struct {
	conn    *net.UnixConn
	in      *bufio.Reader
	out     *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newWire(conn *net.UnixConn) *wire {
	w := &wire{conn: conn, in: bufio.NewReader(conn), out: bufio.NewWriterSize(conn, 64<<10)}
	w.encoder, w.decoder = gob.NewEncoder(w.out), gob.NewDecoder(w.in)
	return w
}

func send[M hello | offer | step](w *wire, message *M) error {
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	return w.out.Flush()
}

func receive[M hello | offer | step](w *wire) (*M, error) {
	message := new(M)
	err := w.decoder.Decode(message)
	if errors.Is(err, io.EOF) {
		err = errors.New("the other daemon has given up, or ended")
	}
	return message, err
}

// sendDescriptors sends each with a byte of 1, and then a 0.
func (w *wire) sendDescriptors(fds []int) error {
	for _, fd := range fds {
		if _, _, err := w.conn.WriteMsgUnix([]byte{1}, unix.UnixRights(fd), nil); err != nil {
			return err
		}
	}
	_, err := w.conn.Write([]byte{0})
	return err
}

func (w *wire) receiveDescriptors() (fds []int, err error) {
	for more, rights := []byte{0}, make([]byte, unix.CmsgSpace(4)); ; {
		n, length, _, _, err := w.conn.ReadMsgUnix(more, rights)
		if err != nil || n == 0 {
			return nil, errors.Join(errors.New("the running daemon has ended"), err)
		} else if more[0] == 0 {
			return fds, nil
		}
		messages, err := unix.ParseSocketControlMessage(rights[:length])
		if err != nil || len(messages) != 1 {
			return nil, fmt.Errorf("descriptor %d did not arrive; the limit on open files may be too low", len(fds))
		}
		received, err := unix.ParseUnixRights(&messages[0])
		if err != nil {
			return nil, err
		}
		fds = append(fds, received...)
	}
}

// awaitEnd returns when the other has closed the connection, which it does last of all.
func (w *wire) awaitEnd() {
	_ = w.conn.SetDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, w.conn)
}

// network names this process's network namespace, within which devices have their names and numbers.
func network() string {
	name, _ := os.Readlink("/proc/self/ns/net") // without /proc, the devices' own checks must do
	return name
}

func now() int64 { return time.Now().UnixNano() }
