package afpacket

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/nodes/afpacket/offload"
	"weft/vector"
)

// longestSuperPacket is Linux's GSO_MAX_SIZE, rounded up.
const longestSuperPacket = 512 << 10

type receiver struct {
	next   int    // offset of the slot in hand
	whole  []byte // for a frame that is too long for its slot
	cutter offload.Cutter
}

// receive keeps a slot until the last piece of its frame has found room, which may take several vectors.
func (s *socket) receive(b *dataplane.Batch, in vector.Interface) {
	for budget := b.Room(); budget > 0; budget-- {
		slot := (*unix.Tpacket2Hdr)(unsafe.Pointer(&s.ring[s.next]))
		if atomic.LoadUint32(&slot.Status)&unix.TP_STATUS_USER == 0 {
			return
		}
		if !s.step(b, slot, in) {
			s.missed.Add(1)
			b.StayAwake()
		}
		if s.cutter.Len() == 0 {
			atomic.StoreUint32(&slot.Status, unix.TP_STATUS_KERNEL)
			s.next = (s.next + s.slotSize) & (len(s.ring) - 1)
		}
	}
}

// step adds the slot's frame to the vector, or its next piece, and reports whether it could.
func (s *socket) step(b *dataplane.Batch, slot *unix.Tpacket2Hdr, in vector.Interface) bool {
	if s.cutter.Len() == 0 {
		header, frame := s.frameOf(slot)
		if len(frame) < vector.EthernetLen {
			return false
		}
		if !header.Super() {
			return header.Finish(frame) && deliver(b, slot, in, len(frame), func(space []byte) { copy(space, frame) })
		}
		if !s.cutter.Start(header, frame) {
			return false
		}
	}
	ok := deliver(b, slot, in, s.cutter.Len(), s.cutter.Cut)
	if !ok {
		s.cutter.Skip()
	}
	return ok
}

// frameOf returns no frame unless it has all of it.
func (s *socket) frameOf(slot *unix.Tpacket2Hdr) (*offload.Header, []byte) {
	start := s.next + int(slot.Mac)
	header := (*offload.Header)(s.ring[start-offload.HeaderLen:])
	if slot.Status&unix.TP_STATUS_COPY == 0 {
		if slot.Snaplen < slot.Len { // the socket's queue had no room for the rest
			return header, nil
		}
		return header, s.ring[start:][:slot.Len]
	}
	for {
		length, _, err := unix.RawSyscall(unix.SYS_READ, uintptr(s.fd), uintptr(unsafe.Pointer(&s.whole[0])), uintptr(len(s.whole)))
		switch {
		case err == unix.ENETDOWN: // it is reported once, ahead of the queue
		case err != 0 || length != offload.HeaderLen+uintptr(slot.Len):
			return header, nil
		default:
			return header, s.whole[offload.HeaderLen:length]
		}
	}
}

// deliver makes a packet of what write gives, and puts back the VLAN tag that Linux keeps apart.
func deliver(b *dataplane.Batch, slot *unix.Tpacket2Hdr, in vector.Interface, length int, write func([]byte)) bool {
	const macs = 12
	tag := 0
	if slot.Status&unix.TP_STATUS_VLAN_VALID != 0 {
		tag = vector.TagLen
	}
	p, ok := b.Buffers.Alloc(tag + length)
	if !ok {
		return false
	}
	frame := b.Bytes(p.Start, p.End)
	if write(frame[tag:]); tag > 0 {
		copy(frame, frame[tag:tag+macs])
		binary.BigEndian.PutUint32(frame[macs:], uint32(slot.Vlan_tpid)<<16|uint32(slot.Vlan_tci))
	}
	p.In, p.Time = in, b.Now
	b.Append(&p)
	return true
}
