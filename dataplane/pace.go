package dataplane

import (
	"math"
	"slices"

	"weft/vector"
)

const noAlarm = math.MaxInt64

// WakeAt asks for a round at a later time, even if the worker sleeps meanwhile. It is for a node's
// Tick, and holds until the next.
func (b *Batch) WakeAt(at int64) { b.worker.alarm = min(b.worker.alarm, max(at, b.Now+1)) }

// SettleAlarms settles the workers at each time before the given one that a node has asked for by
// [Batch.WakeAt]. It is for a caller that owns the clock, and is about to move it there.
func (e *Engine) SettleAlarms(before int64) {
	for {
		at := int64(noAlarm)
		for _, w := range e.workers {
			at = min(at, w.alarm)
		}
		if at >= before {
			return
		}
		e.Settle(at)
	}
}

// Paced reports whether any node of the running plan is [Spec.Paced].
func (e *Engine) Paced() bool {
	return slices.ContainsFunc(e.plan.Load().slots, func(s slot) bool { return s.Paced })
}

// Held is the packets that one node holds on one worker, for a node that sends them on one by one.
// Only that worker may use it, from [Node.Start] on.
type Held struct{ queue *Queue }

// Held returns what the node holds. Its spec must declare room.
func (s *Setup) Held() Held { return Held{s.held} }

// All yields the packets, oldest first.
func (h Held) All(yield func(*vector.Packet) bool) {
	for i := h.queue.head; i != h.queue.tail && yield(&h.queue.at(i).Packet); {
		i++
	}
}

// Forward sends the oldest held packet along a [Queued] edge of the calling node, on this worker. It
// is for a node's Tick. It returns the packet, or nil if there is none or no room for it.
func (b *Batch) Forward(h Held, edge Edge) *vector.Packet {
	w := b.worker
	x := &w.current.exits[edge]
	if x.action != queue {
		panic("Forward needs a Queued edge")
	}
	if h.queue.head == h.queue.tail {
		return nil
	}
	entry := w.spill.reserve()
	if entry == nil {
		return nil
	}
	h.queue.Publish()
	*entry = *h.queue.take()
	h.queue.acknowledge()
	entry.node = x.node
	x.tally.packets++
	return &entry.Packet
}
