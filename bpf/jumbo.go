package bpf

import (
	"golang.org/x/sys/unix"

	"weft/vector"
)

// The kernel carries a jumbo frame in a chain of ordinary buffers, and nodes want it in one piece.
// So it is copied to a large buffer as it arrives, and from there as it leaves.

// longestJumbo allows for two VLAN tags.
const longestJumbo = MaxMTU + vector.EthernetLen + 8

// Pieces returns how much [Socket.Room] a frame takes.
func Pieces(length uint32) int { return int((length + vector.FrameSize - 1) / vector.FrameSize) }

// chainLength counts the pieces of the next frame. It returns 0 if the last has not come yet.
func (s *Socket) chainLength() int {
	for i := range s.rx.ready() {
		if s.rx.ahead(i).Options&unix.XDP_PKT_CONTD == 0 {
			return i + 1
		}
	}
	return 0
}

// join takes a chain from the ring, and reports whether it could put it in row r.
func (s *Socket) join(v *vector.Vector, r vector.Row, pieces int, cache *vector.Cache) bool {
	length := 0
	for i := range pieces {
		length += int(s.rx.ahead(i).Len)
	}
	p, allocated := cache.Alloc(length)
	at := p.Start
	for range pieces {
		d := s.rx.advance()
		if b := vector.Buffer(d.Addr); s.reclaim(b) {
			if start := uint32(b) + uint32(d.Addr>>offsetShift); allocated {
				at += uint32(copy(v.Bytes(at, p.End), v.Bytes(start, start+d.Len)))
			}
			s.filled--
			cache.Free(b)
		}
	}
	if allocated && at == p.End {
		v.Buffer[r], v.Start[r], v.End[r] = p.Buffer, p.Start, p.End
		return true
	} else if allocated {
		cache.Free(p.Buffer)
	}
	s.unjoined.Add(1)
	return false
}

// split enqueues row r as a chain, if there are buffers for it.
func (s *Socket) split(v *vector.Vector, r vector.Row, cache *vector.Cache) bool {
	var space [longestJumbo/vector.FrameSize + 1]vector.Buffer
	frame := v.Frame(r)
	chain := space[:Pieces(uint32(len(frame)))]
	if n := cache.Take(chain); n < len(chain) {
		for _, b := range chain[:n] {
			cache.Free(b)
		}
		return false
	}
	for _, b := range chain {
		n := copy(v.Bytes(uint32(b), uint32(b)+vector.FrameSize), frame)
		frame = frame[n:]
		s.lend(b)
		*s.tx.advance() = unix.XDPDesc{Addr: uint64(b), Len: uint32(n), Options: unix.XDP_PKT_CONTD}
	}
	s.tx.ahead(-1).Options = 0
	s.sending += len(chain)
	cache.Free(v.Buffer[r])
	return true
}
