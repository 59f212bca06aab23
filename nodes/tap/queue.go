package tap

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/vector"
)

// longestFrame leaves room for two VLAN tags.
const longestFrame = vector.EthernetLen + 8 + MaxMTU

// queue is the way frames pass to and from a tap. One worker receives, and anyone may send.
type queue struct {
	file *os.File
	fd   int
	// A goroutine watches the descriptor, so that an idle tap costs its worker no system call.
	readable atomic.Bool
	wake     atomic.Pointer[func()]
	// parked is set while Linux is to go on giving its frames to the daemon that this one replaces.
	parked  bool
	broken  atomic.Bool
	missed  atomic.Uint64
	refresh func()

	parts    [2]unix.Iovec
	overflow [longestFrame - vector.MaxFrame + 1]byte // one more, to tell a frame that is too long
}

func (q *queue) watch() error {
	q.file = os.NewFile(uintptr(q.fd), "tap")
	conn, err := q.file.SyscallConn()
	if err != nil {
		return err
	}
	signal := func(uintptr) (done bool) {
		q.readable.Store(true)
		if wake := q.wake.Load(); wake != nil {
			(*wake)()
		}
		return false
	}
	go func() {
		_ = conn.Read(signal) // until the file is closed or the device deleted, which a read will show
		signal(0)
	}()
	return nil
}

// ReceiveOn makes the worker being set up the one that is woken for [Device.Receive].
func (q *queue) ReceiveOn(s *dataplane.Setup) { q.wake.Store(new(s.Waker())) }

// Receive adds what Linux has sent to the vector, as having come in by an interface.
func (q *queue) Receive(b *dataplane.Batch, in vector.Interface) {
	if !q.readable.Load() {
		return
	}
	q.readable.Store(false)
	if q.parked {
		q.parked = false
		go q.unpark()
	}
	for b.Room() > 0 {
		p, ok := b.Buffers.Alloc(vector.MaxFrame)
		if !ok {
			break
		}
		err := q.read(b, &p)
		if err == 0 {
			p.In, p.Time = in, b.Now
			b.Append(&p)
			continue
		}
		if b.Buffers.Free(p.Buffer); err == unix.EAGAIN {
			return
		} else if err == unix.EBADFD {
			q.fail()
			return
		}
		q.missed.Add(1)
		break
	}
	q.readable.Store(true)
	b.StayAwake()
}

// read fills an ordinary buffer, and exchanges it for a larger one if the frame needs that.
func (q *queue) read(b *dataplane.Batch, p *vector.Packet) unix.Errno {
	head := b.Bytes(p.Start, p.End)
	q.parts[0].Base, q.parts[1].Base = &head[0], &q.overflow[0]
	q.parts[0].SetLen(len(head))
	q.parts[1].SetLen(len(q.overflow))
	length, _, err := unix.RawSyscall(unix.SYS_READV, uintptr(q.fd), uintptr(unsafe.Pointer(&q.parts)), uintptr(len(q.parts)))
	switch {
	case err != 0:
		return err
	case length > longestFrame:
		return unix.EMSGSIZE
	case length <= vector.MaxFrame:
		p.End = p.Start + uint32(length)
		return 0
	}
	large, ok := b.Buffers.Alloc(int(length))
	if !ok {
		return unix.ENOBUFS
	}
	frame := b.Bytes(large.Start, large.End)
	copy(frame[copy(frame, head):], q.overflow[:])
	b.Buffers.Free(p.Buffer)
	*p = large
	return 0
}

// Write gives Linux a frame. It is for goroutines that may outlast the device, and not for workers.
func (q *queue) Write(frame []byte) error {
	_, err := q.file.Write(frame)
	return err
}

// send is Write for a worker.
func (q *queue) send(frame []byte) bool {
	_, _, err := unix.RawSyscall(unix.SYS_WRITE, uintptr(q.fd), uintptr(unsafe.Pointer(unsafe.SliceData(frame))), uintptr(len(frame)))
	return err == 0
}

func (q *queue) park() error {
	q.parked = true
	return setQueue(q.fd, unix.IFF_DETACH_QUEUE)
}

func (q *queue) unpark() {
	conn, err := q.file.SyscallConn()
	if err == nil {
		_ = conn.Control(func(fd uintptr) { err = setQueue(int(fd), unix.IFF_ATTACH_QUEUE) }) // it may have been closed
	}
	if err != nil {
		q.fail()
	}
}

// fail has the next build open the device again.
func (q *queue) fail() {
	if !q.broken.Swap(true) {
		q.refresh()
	}
}

func setQueue(fd int, action uint16) error {
	request, _ := unix.NewIfreq("") // only a long name fails
	request.SetUint16(action)
	return unix.IoctlIfreq(fd, unix.TUNSETQUEUE, request)
}

// Missed implements [iface.Lossy]. It counts frames that were too long, or found no large buffer.
func (q *queue) Missed() uint64 { return q.missed.Load() }

// ClearMissed implements [iface.Lossy].
func (q *queue) ClearMissed() { q.missed.Store(0) }
