package generator

import (
	"encoding/binary"
	"time"

	"weft/nodes/memif/protocol"
)

// wire is the generator's way to a dataplane and back. Positions index the memory that comes with them.
type wire interface {
	// claim returns buffers for as many of these packets as there is room for, and publish sends them.
	claim(lengths []uint32) (memory []byte, positions []uint32)
	publish()
	// take returns some of what has come back, and release gives up their buffers.
	take() (memory []byte, positions, lengths []uint32)
	release()
	// limits gives the most packets to send at once, and how long sending them can take.
	limits() (burst int64, patience time.Duration)
}

const (
	// Packets that are due within groupWithin go together, up to maxGroup, as a NIC would deliver them.
	groupWithin = 4 * time.Microsecond
	maxGroup    = 32
	// A napping generator waits up to linger for timed packets to come back, and then sleeps for nap.
	linger, nap, napPatience = 30 * time.Microsecond, 50 * time.Microsecond, 200 * time.Microsecond
	// A packet is lost once nothing has come back for so long.
	giveUpAfter = 100 * time.Millisecond
)

// run is a trial in progress.
type run struct {
	Trial
	Outcome
	*frames
	wire      wire
	clock     clock
	next      int // flow
	histogram histogram
}

// offer sends until the trial is over. It asks told, now and then, whether an open one is.
func (r *run) offer(told func() bool) {
	burst, patience := r.wire.limits()
	if r.Napping {
		patience += napPatience
	}
	r.clock = clock{began: time.Now(), patience: patience}
	group := min(max(int64(r.Trial.Rate*groupWithin.Seconds()), 1), maxGroup)
	var skipped int64
	for asked := time.Duration(0); r.clock.elapsed < r.Duration && r.Offered < r.Packets && (!r.Strict || r.Refused == 0); {
		now, refused := r.clock.read(), r.Refused
		due := int64(r.Trial.Rate*float64(now)/1e9) - skipped - r.Offered
		if due > burst { // the generator is too slow, which lowers the rate and loses nothing
			skipped, due = skipped+due-burst, burst
		}
		if due >= group {
			r.send(min(due, r.Packets-r.Offered))
		}
		if due >= group || r.Timed || r.Napping {
			r.receive()
		}
		if r.Napping {
			r.rest()
		}
		if r.Refused > refused {
			r.Blocked += r.clock.read() - now
		}
		if r.Open && r.clock.elapsed-asked > time.Millisecond {
			if asked = r.clock.elapsed; told() {
				break
			}
		}
	}
	r.clock.read()
	r.Elapsed, r.Stalled = r.clock.elapsed, r.clock.stalled
}

func (r *run) send(due int64) {
	r.Offered += due
	for due > 0 {
		memory, positions := r.wire.claim(r.lengths[r.next:][:min(due, protocol.Burst)])
		if len(positions) == 0 {
			break
		}
		protocol.Copy(memory, positions, r.heads, r.positions[r.next:], r.headLengths[r.next:][:len(positions)])
		if r.Timed {
			now := r.clock.read()
			for _, at := range positions {
				binary.LittleEndian.PutUint64(memory[at+stampAt:], uint64(now))
			}
		}
		r.wire.publish()
		r.next, due = (r.next+len(positions))%r.Flows, due-int64(len(positions))
	}
	r.Refused += due
}

// receive takes all that has come back, and reports whether any of it was the trial's.
func (r *run) receive() bool {
	before := r.Received
	for more := true; more; r.wire.release() {
		memory, positions, lengths := r.wire.take()
		if len(positions) == 0 {
			break
		}
		now := r.clock.read()
		for i, at := range positions {
			head := (*[stampAt + 8]byte)(memory[at:])
			switch ours, right := r.judge(head, lengths[i]); {
			case ours && right:
				if r.Received++; r.Timed {
					r.histogram.add(now - time.Duration(binary.LittleEndian.Uint64(head[stampAt:])))
				}
			case ours:
				r.Wrong++
			}
		}
		more = len(positions) == protocol.Burst
	}
	return r.Received > before
}

func (r *run) underway() bool { return r.Received+r.Wrong < r.Offered-r.Refused }

func (r *run) rest() {
	for until := r.clock.read() + linger; r.Timed && r.underway() && r.clock.read() < until; {
		r.receive()
	}
	sleep(nap)
}

// drain waits for the packets that are still on their way.
func (r *run) drain() {
	for heard := r.clock.read(); r.underway() && r.clock.read()-heard < giveUpAfter; {
		if r.receive() {
			heard = r.clock.read()
		} else if r.Napping {
			sleep(nap)
		}
	}
	r.Latency = r.histogram.latency()
}
