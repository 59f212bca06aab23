package protocol

// Sender is a ring on which we send. The positions that it returns index [Session.Memory], and hold
// until the next call.
type Sender struct {
	ring
	signal *iocb
}

// capacity is the size of an empty buffer. A client does not ask the descriptor, which still has
// the length of its last packet.
func (s *Sender) capacity(d *descriptor) uint32 {
	if s.client() {
		return s.ownBuffers
	}
	return d.length
}

// Claim returns a buffer for each of the first packets of these lengths, for the caller to fill. It
// stops before one that needs several, which is for [Sender.SendChain], and when there is no room.
func (s *Sender) Claim(lengths []uint32) (positions []uint32) {
	n, slots, memory := 0, s.run(len(lengths)), &s.session.memory
	for i, length := range lengths[:len(slots)] {
		d := &slots[i]
		region := d.flagsAndRegion >> 16
		position, inside := memory.locate(region, d.offset, length)
		if !inside || length > s.capacity(d) {
			break
		}
		d.flagsAndRegion, d.length = region<<16, length
		s.positions[uint8(n)] = position
		n++
	}
	s.next += uint16(n)
	return s.positions[:n]
}

// SendChain copies a packet into as many buffers as it takes, and reports whether there were enough.
func (s *Sender) SendChain(frame []byte) bool {
	pieces, left := 0, uint32(len(frame))
	for room := s.available(Burst); pieces == 0 || left > 0; pieces++ {
		if pieces == room {
			return false
		}
		d := s.slot(s.next + uint16(pieces))
		length := min(left, s.capacity(d))
		position, inside := s.session.memory.locate(d.flagsAndRegion>>16, d.offset, length)
		if !inside {
			s.session.fail(errDescriptor)
			return false
		}
		s.positions[pieces], s.lengths[pieces], left = position, length, left-length
	}
	for i, length := range s.lengths[:pieces] {
		frame = frame[copy(s.session.memory.bytes[s.positions[i]:][:length], frame):]
		d := s.slot(s.next)
		d.flagsAndRegion, d.length = d.flagsAndRegion&^0xffff|continued, length
		s.next++
	}
	s.slot(s.next - 1).flagsAndRegion &^= continued
	return true
}

// Publish hands the peer all that was claimed or sent, and wakes it unless it polls.
func (s *Sender) Publish() {
	if s.publish(s.next) && s.header.flagsAndHead.Load()&noInterrupts == 0 {
		s.session.alarm.raise(s.signal)
	}
}

// Full reports whether there is no buffer at all.
func (s *Sender) Full() bool { return s.available(1) == 0 }
