package bpf

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// Overhearer gets copies of the frames that go to Linux and concern weft too: broadcasts, multicasts,
// ARP and neighbour advertisements. XDP cannot copy a frame, so this is a packet socket with a ring.
type Overhearer struct {
	fd, slotSize, next int
	ring               []byte
	missed             atomic.Uint64
}

const overheardSlots = 256

func overheard() []unix.SockFilter {
	const (
		octet, half   = unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, unix.BPF_LD | unix.BPF_H | unix.BPF_ABS
		equal, anyBit = unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
		tagged        = 1<<32 - 0x1000 + 48 // SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT
	)
	return []unix.SockFilter{
		{Code: octet, K: tagged}, {Code: equal, K: 0, Jf: 10},
		{Code: octet, K: 0}, {Code: anyBit, K: 1, Jt: 7},
		{Code: half, K: 12}, {Code: equal, K: vector.TypeARP, Jt: 5}, {Code: equal, K: vector.TypeIP6, Jf: 5},
		{Code: octet, K: vector.EthernetLen + 6}, {Code: equal, K: vector.ProtoICMP6, Jf: 3},
		{Code: octet, K: vector.EthernetLen + vector.IP6Len}, {Code: equal, K: vector.ICMP6NeighborAdvert, Jf: 1},
		{Code: unix.BPF_RET, K: longestJumbo + 1},
		{Code: unix.BPF_RET, K: 0},
	}
}

// Overhear starts to listen on a device.
func Overhear(device int, jumbo bool) (*Overhearer, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, explain("cannot open a packet socket", err, nil)
	}
	o, filter := &Overhearer{fd: fd, slotSize: vector.FrameSize}, overheard()
	if jumbo {
		o.slotSize = 1 << bits.Len(longestJumbo)
	}
	const block = 64 << 10 // a whole number of pages, of any size
	size := overheardSlots * o.slotSize
	err = cmp.Or(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V2),
		unix.SetsockoptTpacketReq(fd, unix.SOL_PACKET, unix.PACKET_RX_RING,
			&unix.TpacketReq{Block_size: block, Block_nr: uint32(size / block), Frame_size: uint32(o.slotSize), Frame_nr: overheardSlots}))
	if err == nil {
		o.ring, err = unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: device, Protocol: binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})})
	}
	if err != nil {
		o.Close()
		return nil, explain("cannot set up a packet socket", err, nil)
	}
	return o, nil
}

// Receive is like [Socket.Receive].
func (o *Overhearer) Receive(v *vector.Vector, first, room int, cache *vector.Cache) (n int) {
	for range room {
		slot := o.ring[o.next*o.slotSize:][:o.slotSize]
		h := (*unix.Tpacket2Hdr)(unsafe.Pointer(&slot[0]))
		if atomic.LoadUint32(&h.Status)&unix.TP_STATUS_USER == 0 {
			break
		}
		if h.Snaplen < h.Len {
			o.missed.Add(1)
		} else if p, ok := cache.Alloc(int(h.Len)); ok {
			r := vector.Row(first + n)
			v.Buffer[r], v.Start[r], v.End[r] = p.Buffer, p.Start, p.End
			copy(v.Frame(r), slot[h.Mac:])
			n++
		} else {
			o.missed.Add(1)
		}
		atomic.StoreUint32(&h.Status, unix.TP_STATUS_KERNEL)
		o.next = (o.next + 1) % overheardSlots
	}
	return n
}

// FD returns the descriptor, which is readable while there are frames to receive.
func (o *Overhearer) FD() int { return o.fd }

// Calm clears the error that a device leaves on the socket by going down, and which keeps it readable.
func (o *Overhearer) Calm() { _, _ = unix.GetsockoptInt(o.fd, unix.SOL_SOCKET, unix.SO_ERROR) }

// Missed returns how many frames were lost. Any thread may call it.
func (o *Overhearer) Missed() uint64 {
	stats, err := unix.GetsockoptTpacketStats(o.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS) // since the last call
	if err != nil {
		return o.missed.Load()
	}
	return o.missed.Add(uint64(stats.Drops))
}

// Close closes the socket.
func (o *Overhearer) Close() {
	_ = unix.Munmap(o.ring)
	_ = unix.Close(o.fd)
}
