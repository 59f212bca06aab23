package protocol

import (
	"context"
	"fmt"
	"math/bits"

	"golang.org/x/sys/unix"
)

// The bounds of a [Layout]. A server takes any rings within those of number and size.
const (
	MaxQueues                    = 64
	MinRingSize, MaxRingSize     = 8, 1 << maxLog2Size
	MinBufferSize, MaxBufferSize = 64, 65535

	maxLog2Size = 14
)

// Layout is the memory that a client makes. The server may allow fewer or smaller rings.
type Layout struct{ RxQueues, TxQueues, RingSize, BufferSize int }

// stride is an odd number of cache lines, so that packets' headers fall in different cache sets.
func (l Layout) stride() int { return (l.BufferSize+cacheLine-1)&^(cacheLine-1) | cacheLine }

// queueSize is that of a ring with its buffers.
func (l Layout) queueSize() int { return ringBytes(l.RingSize) + l.RingSize*l.stride() }

func (l Layout) size() int { return (l.RxQueues + l.TxQueues) * l.queueSize() }

// Check reports what the bounds of each field do not.
func (l Layout) Check() error {
	if bits.OnesCount(uint(l.RingSize)) != 1 {
		return fmt.Errorf("the size of a ring must be a power of two, not %d", l.RingSize)
	}
	if l.size() > maxMemory/2 {
		return fmt.Errorf("the rings and buffers would take %d MiB, and the most is %d", l.size()>>20, maxMemory>>21)
	}
	return nil
}

// Client is how to connect to a server.
type Client struct {
	Path   string
	ID     uint32
	Secret string
	Layout
}

// Dial makes one attempt to connect.
func (c Client) Dial(ctx context.Context) (*Session, error) {
	conn, err := dial(c.Path)
	if err != nil {
		return nil, err
	}
	return establish(ctx, conn, c.handshake)
}

func (c Client) handshake(s *Session) error {
	m, err := expect(s.conn, kindHello)
	if err != nil {
		return err
	}
	h := decode[hello](m)
	if h.MinVersion > version || h.MaxVersion < version {
		return fmt.Errorf("the server has versions %#x to %#x, and not %#x", h.MinVersion, h.MaxVersion, version)
	}
	s.Peer = text(h.Name[:])
	c.RxQueues, c.TxQueues = min(c.RxQueues, int(h.LastToClient)+1), min(c.TxQueues, int(h.LastToServer)+1)
	c.RingSize = min(c.RingSize, 1<<min(h.MaxLog2Size, maxLog2Size))

	me := introduction{Version: version, ID: c.ID, Name: name(program)}
	setText(me.Secret[:], c.Secret)
	if err := s.ask(encode(kindInit, me), noFile, kindAck); err != nil {
		return err
	}
	if err := c.offerRegion(s); err != nil {
		return err
	}
	for i := range c.TxQueues + c.RxQueues {
		where := addRing{Flags: toServer, Index: uint16(i), Offset: uint32(i * c.queueSize()), Log2Size: uint8(bits.Len(uint(c.RingSize)) - 1)}
		if i >= c.TxQueues {
			where.Flags, where.Index = 0, uint16(i-c.TxQueues)
		}
		if err := c.offerRing(s, where); err != nil {
			return err
		}
	}
	return s.ask(encode(kindConnect, connect{name(interfaceName(c.ID))}), noFile, kindConnected)
}

const program = "weft"

func interfaceName(id uint32) string { return fmt.Sprint("memif ", id) }

func (s *Session) ask(request []byte, f file, answer kind) error {
	if err := send(s.conn, request, f); err != nil {
		return err
	}
	_, err := expect(s.conn, answer)
	return err
}

func (c Client) offerRegion(s *Session) error {
	fd, err := unix.MemfdCreate("weft-memif", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return fmt.Errorf("cannot make the shared memory: %w", err)
	}
	s.files = append(s.files, file(fd))
	if err := unix.Fallocate(fd, 0, 0, int64(c.size())); err != nil {
		return fmt.Errorf("cannot size the shared memory: %w", err)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		return fmt.Errorf("cannot seal the shared memory: %w", err)
	}
	if err := s.memory.mapRegions([]region{{file(fd), uint64(c.size())}}); err != nil {
		return err
	}
	return s.ask(encode(kindAddRegion, addRegion{Size: uint64(c.size())}), file(fd), kindAck)
}

func (c Client) offerRing(s *Session, where addRing) error {
	interrupt, err := newEventFile()
	if err != nil {
		return err
	}
	s.files = append(s.files, interrupt)
	r, err := s.addRing(where, interrupt, uint32(c.BufferSize))
	if err != nil {
		return err
	}
	r.header.cookie = cookie
	for i := range r.slots {
		r.slots[i] = descriptor{length: r.ownBuffers, offset: where.Offset + uint32(ringBytes(c.RingSize)+i*c.stride())}
	}
	return s.ask(encode(kindAddRing, where), interrupt, kindAck)
}
