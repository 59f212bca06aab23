package protocol

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"weft/vector"
)

const (
	cacheLine = 64
	cookie    = 0x3e31f20
	// Burst is the most packets that one call handles, and the most buffers in a packet.
	Burst = vector.Size
)

// header starts a ring. Whichever way packets go, the client moves the head, past buffers that it
// has filled or emptied, and the server moves the tail after it. Indexes wrap at 2^16.
type header struct {
	cookie uint32
	// flagsAndHead has two writers, so each changes only its half, in one instruction.
	flagsAndHead atomic.Uint32
	_            [cacheLine - 8]byte
	tail         atomic.Uint32
	_            [cacheLine - 4]byte
}

// noInterrupts is the flag that a ring's receiver sets while it polls.
const noInterrupts = 1

// descriptor names a buffer. The peer can write it at any time, so no field is read twice.
type descriptor struct{ flagsAndRegion, length, offset, _ uint32 }

// continued is the flag of a buffer that is not its packet's last.
const continued = 1

func ringBytes(size int) int {
	return int(unsafe.Sizeof(header{})) + size*int(unsafe.Sizeof(descriptor{}))
}

var (
	errIndex      = errors.New("the peer has moved a ring's index out of range")
	errDescriptor = errors.New("a descriptor points outside the shared memory")
	errChain      = errors.New("a chain of descriptors is unfinished, or too long")
)

// ring is our end of one.
type ring struct {
	session   *Session
	header    *header
	slots     []descriptor // a power of two of them
	interrupt file
	// ownBuffers is the size of the buffers on a client, and zero on a server.
	ownBuffers uint32
	// next is the slot that we handle next. Those before limit are known to be ours.
	next, limit uint16
	// lead is how far we may be ahead of the peer's index: the whole ring for a sending client.
	lead uint16
	// published is our index, as the peer sees it.
	published uint16

	positions, lengths [Burst]uint32
}

// addRing makes the session's next receiver or sender.
func (s *Session) addRing(where addRing, interrupt file, ownBuffers uint32) (*ring, error) {
	size := 1 << min(where.Log2Size, maxLog2Size)
	position, inside := s.memory.locate(uint32(where.Region), where.Offset, uint32(ringBytes(size)))
	if where.Log2Size > maxLog2Size || !inside || position%8 != 0 {
		return nil, fmt.Errorf("ring %d is too large, unaligned or outside its region", where.Index)
	}
	start := unsafe.Pointer(&s.memory.bytes[position])
	r := ring{
		session: s, header: (*header)(start), interrupt: interrupt, ownBuffers: ownBuffers,
		slots: unsafe.Slice((*descriptor)(unsafe.Add(start, unsafe.Sizeof(header{}))), size),
	}
	if sending := r.client() == (where.Flags&toServer != 0); !sending {
		s.Receivers = append(s.Receivers, &Receiver{r})
		return &s.Receivers[len(s.Receivers)-1].ring, nil
	}
	if r.client() {
		r.lead = uint16(size)
	}
	s.Senders = append(s.Senders, &Sender{r, s.alarm.request(interrupt)})
	return &s.Senders[len(s.Senders)-1].ring, nil
}

func (r *ring) client() bool { return r.ownBuffers != 0 }

func (r *ring) slot(index uint16) *descriptor { return &r.slots[int(index)&(len(r.slots)-1)] }

// available returns how many slots are ours, up to a number. It reads the peer's index, whose cache
// line the peer then has to fetch back, only if it knows of too few.
func (r *ring) available(wanted int) int {
	if int(r.limit-r.next) < wanted {
		var theirs uint16
		if r.client() {
			theirs = uint16(r.header.tail.Load())
		} else {
			theirs = uint16(r.header.flagsAndHead.Load() >> 16)
		}
		if r.limit = theirs + r.lead; int(r.limit-r.next) > len(r.slots) {
			r.limit = r.next
			r.session.fail(errIndex)
		}
	}
	return min(int(r.limit-r.next), wanted)
}

// run returns the next slots that are ours, up to a number and to the end of the ring.
func (r *ring) run(wanted int) []descriptor {
	rest := r.slots[int(r.next)&(len(r.slots)-1):]
	return rest[:r.available(min(wanted, len(rest), Burst))]
}

// publish moves our index, and reports whether it was elsewhere.
func (r *ring) publish(index uint16) bool {
	switch {
	case index == r.published:
		return false
	case r.client():
		r.header.flagsAndHead.Add(uint32(index-r.published) << 16)
	default:
		r.header.tail.Store(uint32(index))
	}
	r.published = index
	return true
}
