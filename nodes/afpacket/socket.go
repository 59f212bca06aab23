package afpacket

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"weft/nodes/afpacket/offload"
)

const (
	// slotOverhead is what precedes an IP packet in a slot of the ring, rounded up, with room for tags.
	slotOverhead = 128
	leastSlots   = 512
	ringBytes    = 4 << 20
	// queueBytes bounds what waits in the kernel each way: super-packets, and frames on their way out.
	queueBytes = 8 << 20
)

// socket is one worker's packet socket, with a receive ring of TPACKET_V2. The third version would
// hold frames back until a block is full or a timer has run.
type socket struct {
	fd       int
	ring     []byte
	slotSize int
	missed   atomic.Uint64

	receiver
	transmitter
}

// openSockets opens a socket for each worker, among which Linux deals the device's frames by flow.
func openSockets(index, mtu, workers int) (sockets []*socket, err error) {
	fanout := (unix.PACKET_FANOUT_HASH | unix.PACKET_FANOUT_FLAG_UNIQUEID) << 16
	for len(sockets) < workers && err == nil {
		s := &socket{fd: -1, slotSize: max(1<<bits.Len(uint(min(mtu, maxMTU)+slotOverhead-1)), 2048)}
		sockets = append(sockets, s)
		if err = s.open(index); err == nil && workers > 1 {
			fanout, err = s.join(fanout)
		}
	}
	for _, s := range sockets { // only now, or a frame could reach a socket that has yet to join, and another too
		err = cmp.Or(err, s.filter(incomingOnly()))
	}
	if errors.Is(err, unix.EPERM) {
		err = fmt.Errorf("%w; it needs CAP_NET_RAW", err)
	}
	if err != nil {
		closeAll(sockets)
		return nil, fmt.Errorf("cannot open a packet socket: %w", err)
	}
	return sockets, nil
}

func (s *socket) open(index int) (err error) {
	if s.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		return err
	}
	const blockSize = 64 << 10
	size := max(ringBytes, leastSlots*s.slotSize)
	ring := unix.TpacketReq{Block_size: blockSize, Block_nr: uint32(size / blockSize), Frame_size: uint32(s.slotSize), Frame_nr: uint32(size / s.slotSize)}
	err = cmp.Or(
		s.filter([]unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K}}),
		s.set(unix.PACKET_VERSION, unix.TPACKET_V2),
		s.set(unix.PACKET_VNET_HDR, 1),
		s.set(unix.PACKET_COPY_THRESH, 1), // a frame too long for its slot is also queued whole
		s.widen(unix.SO_RCVBUFFORCE, unix.SO_RCVBUF),
		s.widen(unix.SO_SNDBUFFORCE, unix.SO_SNDBUF),
		unix.SetsockoptTpacketReq(s.fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &ring))
	if err != nil {
		return err
	}
	if s.ring, err = unix.Mmap(s.fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	s.whole = make([]byte, offload.HeaderLen+longestSuperPacket)
	// Only a socket for all protocols sees frames before the filter that keeps them from Linux.
	all := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	return unix.Bind(s.fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: index})
}

func (s *socket) set(option, value int) error {
	return unix.SetsockoptInt(s.fd, unix.SOL_PACKET, option, value)
}

// widen settles for the system's limit where it may not pass that, as in a user namespace.
func (s *socket) widen(forcibly, politely int) error {
	if unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, forcibly, queueBytes) == nil {
		return nil
	}
	return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, politely, queueBytes)
}

// join returns what the next socket needs to join the same group.
func (s *socket) join(fanout int) (int, error) {
	if err := s.set(unix.PACKET_FANOUT, fanout); err != nil {
		return 0, err
	}
	return unix.GetsockoptInt(s.fd, unix.SOL_PACKET, unix.PACKET_FANOUT)
}

// incomingOnly leaves out what Linux and other programs send by the device.
func incomingOnly() []unix.SockFilter {
	const packetType = 0xfffff000 + 4 // SKF_AD_OFF + SKF_AD_PKTTYPE
	return []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: packetType},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.PACKET_OUTGOING, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K},
		{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
	}
}

func (s *socket) filter(program []unix.SockFilter) error {
	return unix.SetsockoptSockFprog(s.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

// boundTo is false once the device has been deleted or has left the namespace, even if another has its index.
func (s *socket) boundTo(index int) bool {
	name, _ := unix.Getsockname(s.fd) // no name is no device
	address, ok := name.(*unix.SockaddrLinklayer)
	return ok && address.Ifindex == index
}

// forgetError clears what a link that goes down leaves on a socket, which would keep its worker from sleeping on it.
func (s *socket) forgetError() { _, _ = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR) }

// collectDrops adds the frames that found the ring full. Linux zeroes its count at each reading.
func (s *socket) collectDrops() {
	if stats, err := unix.GetsockoptTpacketStats(s.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		s.missed.Add(uint64(stats.Drops))
	}
}

func (s *socket) close() {
	_ = unix.Munmap(s.ring) // it may never have been mapped
	_ = unix.Close(s.fd)
}
