package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"weft/vector"
)

const (
	// PlainMTU is the largest MTU whose frames, with a VLAN tag, fit one buffer.
	PlainMTU = vector.MaxFrame - vector.EthernetLen - 4
	// MaxMTU is the largest of a socket that takes frames in several.
	MaxMTU = 9216
)

// Socket is an AF_XDP socket on one queue of a device. One thread at a time may use it.
type Socket struct {
	fd, queue int
	pool      *vector.Pool
	frames    vector.Buffer // the end of the UMEM

	fill, completion ring[uint64]
	rx, tx           ring[unix.XDPDesc]
	// lent has a bit for each buffer that the kernel has. A deleted device returns none of them.
	lent     []uint64
	buffers  []vector.Buffer // by slot, once lent
	filled   int             // buffers lent to receive into
	sending  int             // buffers lent to transmit
	zeroCopy bool
	longest  uint32        // frame that can be sent
	unjoined atomic.Uint64 // frames that were lost for want of a large buffer
}

// SocketOptions says where a socket is bound.
type SocketOptions struct {
	Device, Queue int
	RingSize      int // a power of two
	Pool          *vector.Pool
	// Jumbo lets a frame take several buffers. That costs zero-copy where the driver cannot do both.
	Jumbo bool
	// Sibling, if set, is a socket on another queue of the device, whose UMEM this one shares. Each
	// device registers the pool for itself, so that one without zero-copy does not hold back another.
	Sibling *Socket
}

// Bind opens a socket, stocks it with buffers from the pool and binds it.
func Bind(o SocketOptions) (*Socket, error) {
	fd, err := openSocket()
	if err != nil {
		return nil, err
	}
	s := newSocket(fd, o)
	if err := s.setUp(o); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func newSocket(fd int, o SocketOptions) *Socket {
	s := &Socket{
		fd: fd, queue: o.Queue, pool: o.Pool, frames: vector.Buffer(len(o.Pool.Frames())), longest: vector.MaxFrame,
		lent: make([]uint64, o.Pool.Slots()/64+1), buffers: make([]vector.Buffer, o.Pool.Slots()),
	}
	if o.Jumbo {
		s.longest = longestJumbo
	}
	return s
}

func openSocket() (fd int, err error) {
	fd, err = unix.Socket(unix.AF_XDP, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	return fd, explain("cannot open an AF_XDP socket", err, remedies{
		unix.EPERM: "it needs CAP_NET_RAW", unix.EAFNOSUPPORT: "the kernel lacks CONFIG_XDP_SOCKETS",
	})
}

func (s *Socket) setUp(o SocketOptions) error {
	address := unix.SockaddrXDP{Ifindex: uint32(o.Device), QueueID: uint32(o.Queue), Flags: unix.XDP_USE_NEED_WAKEUP}
	if o.Jumbo {
		address.Flags |= unix.XDP_USE_SG
	}
	if o.Sibling != nil { // whose flags it gets
		address.Flags, address.SharedUmemFD = unix.XDP_SHARED_UMEM, uint32(o.Sibling.fd)
	} else if err := register(s.fd, s.pool.Frames()); err != nil {
		return explain("cannot share the buffer pool with the kernel", err, remedies{
			unix.ENOBUFS: "it needs CAP_IPC_LOCK, or a higher limit on locked memory",
		})
	}
	if err := cmp.Or(sizeRings(s.fd, o.RingSize), s.mapRings(o.RingSize)); err != nil {
		return explain("cannot set up the rings", err, nil)
	}
	// Without this, copy mode sends 32 packets a call. Kernels before 6.17 lack it.
	_ = unix.SetsockoptInt(s.fd, unix.SOL_XDP, unix.XDP_MAX_TX_SKB_BUDGET, min(vector.Size, o.RingSize))

	var cache vector.Cache
	cache.Attach(s.pool)
	s.refill(&cache) // before binding: some drivers never recover from starting with none
	cache.Flush()

	if err := bind(s.fd, &address); err != nil {
		known := remedies{unix.EBUSY: "the queue is in use, perhaps by another weft"}
		if o.Jumbo {
			known[unix.EINVAL] = fmt.Sprintf("an MTU over %d needs Linux 6.6 or later", PlainMTU)
		}
		return explain("cannot bind a socket", err, known)
	}
	return s.readMode()
}

// bind waits a little, since a queue is still taken for some milliseconds after its socket is closed.
func bind(fd int, address *unix.SockaddrXDP) error {
	err := unix.Bind(fd, address)
	for began := time.Now(); errors.Is(err, unix.EBUSY) && time.Since(began) < time.Second; {
		time.Sleep(5 * time.Millisecond)
		err = unix.Bind(fd, address)
	}
	return err
}

func register(fd int, frames []byte) error {
	umem := unix.XDPUmemReg{
		Addr: uint64(uintptr(unsafe.Pointer(&frames[0]))), Len: uint64(len(frames)),
		Size: vector.FrameSize, Flags: unix.XDP_UMEM_UNALIGNED_CHUNK_FLAG,
	}
	return unix.SetsockoptString(fd, unix.SOL_XDP, unix.XDP_UMEM_REG, unsafe.String((*byte)(unsafe.Pointer(&umem)), unsafe.Sizeof(umem)))
}

func sizeRings(fd, size int) error {
	for _, option := range []int{unix.XDP_UMEM_FILL_RING, unix.XDP_UMEM_COMPLETION_RING, unix.XDP_RX_RING, unix.XDP_TX_RING} {
		if err := unix.SetsockoptInt(fd, unix.SOL_XDP, option, size); err != nil {
			return err
		}
	}
	return nil
}

func (s *Socket) mapRings(size int) error {
	layout, err := getOption[unix.XDPMmapOffsets](s.fd, unix.XDP_MMAP_OFFSETS)
	if err != nil {
		return err
	}
	return errors.Join(
		s.fill.attach(s.fd, unix.XDP_UMEM_PGOFF_FILL_RING, layout.Fr, size),
		s.completion.attach(s.fd, unix.XDP_UMEM_PGOFF_COMPLETION_RING, layout.Cr, size),
		s.rx.attach(s.fd, unix.XDP_PGOFF_RX_RING, layout.Rx, size),
		s.tx.attach(s.fd, unix.XDP_PGOFF_TX_RING, layout.Tx, size))
}

func getOption[T unix.XDPMmapOffsets | unix.XDPStatistics](fd, option int) (value T, err error) {
	size := uint32(unsafe.Sizeof(value))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_XDP, uintptr(option),
		uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return value, errno
	}
	return value, nil
}

// FD returns the descriptor, which is readable while there are packets to receive.
func (s *Socket) FD() int { return s.fd }

// ZeroCopy reports whether the driver works in the pool's buffers, rather than the kernel copying.
func (s *Socket) ZeroCopy() bool { return s.zeroCopy }

// Bound reports whether the socket still has its queue. It loses it for good when the device is
// deleted, or leaves the network namespace. Any thread may call it.
func (s *Socket) Bound() bool { return s.call(unix.SYS_RECVFROM) != unix.ENXIO }

// Missed returns how many packets the kernel could not give to the socket. Any thread may call it.
func (s *Socket) Missed() uint64 {
	stats, _ := getOption[unix.XDPStatistics](s.fd, unix.XDP_STATISTICS) // all zero if it fails
	return stats.Rx_dropped + stats.Rx_ring_full + s.unjoined.Load()
}

// Close closes the socket, and returns to the pool every buffer that the kernel still had.
func (s *Socket) Close() {
	s.fill.detach()
	s.completion.detach()
	s.rx.detach()
	s.tx.detach()
	_ = unix.Close(s.fd)
	if s.zeroCopy && s.filled+s.sending > 0 { // the driver lets go of the buffers only once the kernel's deferred work has run
		time.Sleep(500 * time.Millisecond)
	}
	var cache vector.Cache
	cache.Attach(s.pool)
	for _, b := range s.buffers {
		if s.reclaim(b) {
			cache.Free(b)
		}
	}
	cache.Flush()
}
