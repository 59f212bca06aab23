package bpf

import (
	"fmt"
	"math/bits"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"weft/vector"
)

// Sockets and their map stay in the kernel for as long as any process has their descriptors, so
// one process can take them over from another while packets wait in the rings.

// FD returns the descriptor of the program's map of sockets, which stays the program's.
func (p *Program) FD() int { return p.sockets.FD() }

// InheritProgram is like [Load], but keeps the map of another process's program.
func InheritProgram(fd int) (*Program, error) {
	sockets, err := ebpf.NewMapFromFD(fd)
	return (&Program{sockets: sockets}).load(&Policy{}, err)
}

// InheritSocket keeps the descriptor of another process's socket. It must not be used before [Socket.Adopt].
func InheritSocket(fd int, o SocketOptions) (*Socket, error) {
	s := newSocket(fd, o)
	err := explain("cannot map the rings", s.mapRings(o.RingSize), nil)
	if err == nil {
		err = s.readMode()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// RingSize returns the number of entries in each ring.
func (s *Socket) RingSize() int { return len(s.rx.entries) }

// Loan is the buffers that the kernel has through one socket.
type Loan struct {
	Buffers []vector.Buffer
	Sending int // how many are not to receive into
}

// Loan returns the socket's. It holds until the socket is used again.
func (s *Socket) Loan() Loan {
	loan := Loan{make([]vector.Buffer, 0, s.filled+s.sending), s.sending}
	for i, word := range s.lent {
		for ; word != 0; word &= word - 1 {
			loan.Buffers = append(loan.Buffers, s.buffers[64*i+bits.TrailingZeros64(word)])
		}
	}
	return loan
}

// Adopt goes on from where another process has stopped using the socket. It changes nothing that they share.
func (s *Socket) Adopt(loan Loan) error {
	for _, b := range loan.Buffers {
		if b >= s.frames {
			return fmt.Errorf("buffer %d is outside the pool", b)
		}
		s.lend(b)
	}
	s.filled, s.sending = len(loan.Buffers)-loan.Sending, loan.Sending
	s.fill.next, s.tx.next = s.fill.producer.Load(), s.tx.producer.Load()
	s.rx.next, s.completion.next = s.rx.consumer.Load(), s.completion.consumer.Load()
	return nil
}

// Disown leaves the socket's buffers to the process that has adopted them. It can then only be closed.
func (s *Socket) Disown() {
	clear(s.lent)
	s.filled, s.sending = 0, 0
}

func (s *Socket) readMode() error {
	options, err := unix.GetsockoptInt(s.fd, unix.SOL_XDP, unix.XDP_OPTIONS)
	s.zeroCopy = options&unix.XDP_OPTIONS_ZEROCOPY != 0
	return explain("cannot read the socket's mode", err, nil)
}
