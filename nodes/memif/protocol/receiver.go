package protocol

// Receiver is a ring on which the peer sends. The positions that it returns index [Session.Memory],
// and hold until the next call.
type Receiver struct{ ring }

// Waiting reports whether there is anything to take.
func (r *Receiver) Waiting() bool { return r.available(1) > 0 }

// Take returns some of the next packets, up to a number. It stops before one that is in several
// buffers or longer than longest, which is for [Receiver.TakeChain].
func (r *Receiver) Take(wanted int, longest uint32) (positions, lengths []uint32) {
	n, memory := 0, &r.session.memory
	for _, d := range r.run(wanted) {
		position, inside := memory.locate(d.flagsAndRegion>>16, d.offset, d.length)
		if !inside || d.flagsAndRegion&continued != 0 || d.length > longest {
			break
		}
		r.positions[uint8(n)], r.lengths[uint8(n)] = position, d.length
		n++
	}
	r.next += uint16(n)
	return r.positions[:n], r.lengths[:n]
}

// TakeChain returns the pieces of the packet that is waiting, or none if that ends the session.
func (r *Receiver) TakeChain() (positions, lengths []uint32) {
	why := errChain
	for i := range r.available(Burst) {
		d := *r.slot(r.next + uint16(i))
		position, inside := r.session.memory.locate(d.flagsAndRegion>>16, d.offset, d.length)
		if !inside {
			why = errDescriptor
			break
		}
		if r.positions[i], r.lengths[i] = position, d.length; d.flagsAndRegion&continued == 0 {
			r.next += uint16(i + 1)
			return r.positions[:i+1], r.lengths[:i+1]
		}
	}
	r.session.fail(why)
	return nil, nil
}

// Release gives back the buffers of all that was taken. A client's first call offers the empty ring.
func (r *Receiver) Release() {
	index := r.next
	if r.client() {
		index += uint16(len(r.slots))
		for i := r.published; i != index; i++ {
			r.slot(i).length = r.ownBuffers
		}
	}
	r.publish(index)
}

// Interrupt returns a descriptor that becomes readable when the peer sends, if that is wanted.
func (r *Receiver) Interrupt() int { return int(r.interrupt) }

// WantInterrupts tells the peer whether to signal what it sends. At first it does.
func (r *Receiver) WantInterrupts(wanted bool) {
	if wanted {
		r.header.flagsAndHead.And(^uint32(noInterrupts))
	} else {
		r.header.flagsAndHead.Or(noInterrupts)
	}
}

// ClearInterrupt makes the descriptor unreadable again. The ring must be looked at afterwards.
func (r *Receiver) ClearInterrupt() { r.interrupt.drain() }
