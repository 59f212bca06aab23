package bpf

import (
	"golang.org/x/sys/unix"

	"weft/vector"
)

// An address in a ring is a buffer's position, with the packet's offset from it in the top 16 bits.
const offsetShift = 48

// minFrame is the shortest Ethernet frame. Not every device pads to it.
const minFrame = 60

func (s *Socket) lend(b vector.Buffer) {
	s.lent[b.Slot()/64] |= 1 << (b.Slot() % 64)
	s.buffers[b.Slot()] = b
}

// reclaim reports whether the buffer was lent, so that a faulty driver cannot have one freed twice.
func (s *Socket) reclaim(b vector.Buffer) bool {
	word, bit := b.Slot()/64, uint64(1)<<(b.Slot()%64)
	if b >= s.frames || s.lent[word]&bit == 0 || s.buffers[b.Slot()] != b {
		return false
	}
	s.lent[word] &^= bit
	return true
}

// Receive writes Buffer, Start and End of up to room rows, from the first, and returns how many.
func (s *Socket) Receive(v *vector.Vector, first, room int, cache *vector.Cache) (n int) {
	if ready := min(s.rx.ready(), room); ready > 0 {
		for end := s.rx.next + uint32(ready); int32(end-s.rx.next) > 0; {
			d, r := s.rx.advance(), vector.Row(first+n)
			if d.Options&unix.XDP_PKT_CONTD != 0 {
				s.rx.next--
				pieces := s.chainLength()
				if pieces == 0 {
					break
				} else if s.join(v, r, pieces, cache) {
					n++
				}
			} else if b := vector.Buffer(d.Addr); s.reclaim(b) {
				s.filled--
				v.Buffer[r], v.Start[r] = b, uint32(b)+uint32(d.Addr>>offsetShift)
				v.End[r] = v.Start[r] + d.Len
				n++
			}
		}
		s.rx.release()
		v.PrefetchFrames(first, n)
	}
	s.refill(cache)
	if s.fill.needsWakeup() { // a zero-copy driver has stopped for want of buffers
		_ = s.call(unix.SYS_RECVFROM)
	}
	return n
}

// refill keeps a ring's worth of buffers with the kernel, topping them up in batches.
func (s *Socket) refill(cache *vector.Cache) {
	const batch = 32
	if len(s.fill.entries)-s.filled < batch {
		return
	}
	var space [vector.Size]vector.Buffer
	for {
		// The kernel publishes its progress lazily, so the ring may look fuller than it is.
		n := cache.Take(space[:min(len(s.fill.entries)-s.filled, s.fill.room(), len(space))])
		if n == 0 {
			break
		}
		for _, b := range space[:n] {
			s.lend(b)
			*s.fill.advance() = uint64(b)
		}
		s.filled += n
	}
	s.fill.submit()
}

// Room returns how many [Pieces] can be enqueued. Counting those not yet completed keeps
// the completion ring from ever being what stops the kernel.
func (s *Socket) Room() int { return min(len(s.tx.entries)-s.sending, s.tx.room()) }

// Enqueue takes the packet in row r, unless it is too long or cannot be copied to where the device
// can reach it. There must be room. Nothing is sent before [Socket.Flush].
func (s *Socket) Enqueue(v *vector.Vector, r vector.Row, cache *vector.Cache) bool {
	b, start, length := v.Buffer[r], v.Start[r], v.End[r]-v.Start[r]
	if length > vector.MaxFrame {
		return length <= s.longest && s.split(v, r, cache)
	}
	if b >= s.frames || start+max(length, minFrame) > uint32(b)+vector.FrameSize {
		p, ok := cache.Alloc(int(length))
		if !ok {
			return false
		}
		copy(v.Bytes(p.Start, p.End), v.Frame(r))
		cache.Free(b)
		b, start = p.Buffer, p.Start
	}
	if length < minFrame { // with zeros, so that no earlier packet's bytes leave
		clear(v.Bytes(start+length, start+minFrame))
		length = minFrame
	}
	s.lend(b)
	s.sending++
	*s.tx.advance() = unix.XDPDesc{Addr: uint64(b) | uint64(start-uint32(b))<<offsetShift, Len: length}
	return true
}

// Flush has the kernel send what is queued, and frees what it has sent. It reports whether the
// kernel is making progress on a queue that is not yet empty.
func (s *Socket) Flush(cache *vector.Cache) (moving bool) {
	if s.sending == 0 {
		return false
	}
	s.tx.submit()
	// The call's result says little: the indexes tell what was sent. A link that is down keeps its
	// queue, and one whose peer is down discards a packet a call.
	for queued := s.tx.queued(); queued > 0 && s.tx.needsWakeup(); {
		_ = s.call(unix.SYS_SENDTO)
		before := queued
		if queued = s.tx.queued(); queued == before || s.zeroCopy {
			break
		}
	}
	completed := s.completion.ready()
	for range completed {
		if b := vector.Buffer(*s.completion.advance()); s.reclaim(b) {
			cache.Free(b)
			s.sending--
		}
	}
	if completed > 0 {
		s.completion.release()
	}
	return completed > 0 && s.sending > 0
}

// call prods the kernel. It never blocks, so the scheduler need not know of it.
func (s *Socket) call(number uintptr) unix.Errno {
	_, _, errno := unix.RawSyscall6(number, uintptr(s.fd), 0, 0, unix.MSG_DONTWAIT, 0, 0)
	return errno
}
