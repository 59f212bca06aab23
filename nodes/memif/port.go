package memif

import (
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/memif/protocol"
	"weft/vector"
)

const (
	// pollFor is how long an empty ring is polled before the peer is asked for interrupts, each of
	// which costs it a system call.
	pollFor = int64(50 * time.Microsecond)
	// clearEvery spaces out the system calls that clear an idle ring's interrupt. Once is not enough,
	// since an interrupt can come after its packet has been taken.
	clearEvery = int64(100 * time.Microsecond)
)

// port is one worker's rings of one session.
type port struct {
	id      vector.Interface
	session *protocol.Session
	sender  *protocol.Sender
	queues  []queue
	turn    int
	polling bool
	missed  *atomic.Uint64

	// unfilled is the buffers that are in hand during a copy, in which the shared memory can vanish.
	unfilled        []vector.Buffer
	starts, lengths [vector.Size]uint32
}

type queue struct {
	*protocol.Receiver
	started, polled bool
	// since is when a polled queue last had packets, or when another's interrupt was last cleared.
	since int64
}

func (p *port) WakeOn() (fds []int) {
	if !p.polling {
		for _, q := range p.queues {
			fds = append(fds, q.Interrupt())
		}
	}
	return fds
}

func (p *port) Receive(b *dataplane.Batch) {
	if p.turn++; p.turn >= len(p.queues) {
		p.turn = 0
	}
	finished := p.session.Touch(func() {
		for i := p.turn; i < len(p.queues); i++ {
			p.poll(b, &p.queues[i])
		}
		for i := range p.turn {
			p.poll(b, &p.queues[i])
		}
	})
	if !finished {
		for _, buffer := range p.unfilled {
			b.Buffers.Free(buffer)
		}
		p.unfilled = nil
	}
}

func (p *port) poll(b *dataplane.Batch, q *queue) {
	if !q.polled && b.Now-q.since > clearEvery {
		q.ClearInterrupt()
		q.since = b.Now
	}
	switch {
	case q.Waiting() || !q.started:
		if !q.polled {
			q.WantInterrupts(false)
		}
		q.started, q.polled, q.since = true, true, b.Now
		p.take(b, q.Receiver)
		q.Release()
	case !q.polled:
		return
	case !p.polling && b.Now-q.since > pollFor:
		q.WantInterrupts(true) // the next round finds what was sent before the peer saw this
		q.polled = false
	}
	b.StayAwake()
}

// take fills the vector. A packet for which there is no buffer is missed.
func (p *port) take(b *dataplane.Batch, r *protocol.Receiver) {
	// Counting what is missed too ends the loop, however fast the peer sends.
	for room := b.Room(); room > 0 && !p.session.Failed() && r.Waiting(); {
		positions, lengths := r.Take(room, vector.MaxFrame)
		if len(positions) > 0 {
			p.copyIn(b, positions, lengths)
		} else {
			p.gather(b, r)
		}
		room -= max(len(positions), 1)
	}
}

func (p *port) copyIn(b *dataplane.Batch, positions, lengths []uint32) {
	first := b.Len()
	n := b.Buffers.Take(b.Buffer[first : first+len(lengths)])
	if n < len(lengths) {
		p.missed.Add(uint64(len(lengths) - n))
	}
	for i, length := range lengths[:n] {
		r := vector.Row(first + i)
		start := uint32(b.Buffer[r]) + vector.Headroom
		b.Start[r], b.End[r] = start, start+length
	}
	p.unfilled = b.Buffer[first : first+n]
	protocol.Copy(b.Memory(0), b.Start[first:], p.session.Memory(), positions, lengths[:n])
	p.unfilled = nil
	b.Extend(n, p.id)
}

// gather takes one packet that is long, or in pieces.
func (p *port) gather(b *dataplane.Batch, r *protocol.Receiver) {
	positions, lengths := r.TakeChain()
	total := 0
	for i, length := range lengths {
		p.starts[i] = uint32(total)
		total += int(length)
	}
	if total > 0 {
		if packet, ok := b.Buffers.Alloc(total); ok {
			row := b.Len()
			b.Buffer[row], b.Start[row], b.End[row] = packet.Buffer, packet.Start, packet.End
			p.unfilled = b.Buffer[row : row+1]
			protocol.Copy(b.Frame(vector.Row(row)), p.starts[:], p.session.Memory(), positions, lengths)
			p.unfilled = nil
			b.Extend(1, p.id)
			return
		}
	}
	p.missed.Add(1)
}

func (p *port) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	whole, n := &b.Spare, 0
	for _, r := range rows {
		if b.Cut[r] != 0 {
			b.Next[r] = iface.Unfit
			continue
		}
		whole[uint8(n)], p.starts[uint8(n)], p.lengths[uint8(n)] = r, b.Start[r], b.End[r]-b.Start[r]
		n++
	}
	p.session.Touch(func() {
		for done := 0; done < n; {
			positions := p.sender.Claim(p.lengths[done:n])
			if claimed := len(positions); claimed > 0 {
				protocol.Copy(p.session.Memory(), positions, b.Memory(0), p.starts[done:], p.lengths[done:done+claimed])
				iface.Discard(b, whole[done:done+claimed])
				done += claimed
				continue
			}
			if p.sender.SendChain(b.Frame(whole[done])) {
				iface.Discard(b, whole[done:done+1])
			} else if p.sender.Full() {
				break
			}
			done++
		}
		p.sender.Publish()
	})
}
