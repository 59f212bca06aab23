package bench

import (
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// wire stands in for both devices. It copies frames into pool buffers as a device would, checks
// every frame that comes out, and keeps count of the time that this takes, which is not the graph's.
type wire struct {
	frames    []frame // all from one side
	workload  *workload
	replies   []frame       // if not nil, it gets an answer to each frame that leaves
	clockCost time.Duration // of one reading, which is what falls outside the two around a call
	queues    []queue       // by worker
	from      []int32       // by buffer slot, the frame that was put into it
}

// rotation is how many buffers a queue uses in turn, as in a device's ring.
const rotation = 1024

type queue struct {
	next, remaining int
	spent           time.Duration
	right           int // frames that came out as they should
	ring            [rotation]vector.Buffer
	taken           int
}

func (w *wire) feature() control.Feature {
	return iface.StandIn(func(i *iface.Interface) iface.Fake { return end{w, i.ID, i.Name == "wan"} })
}

// attach takes the rings' buffers. They are never freed: the pool goes with the wire.
func (w *wire) attach(pool *vector.Pool, workers int) {
	var cache vector.Cache
	cache.Attach(pool)
	w.queues, w.from = make([]queue, workers), make([]int32, pool.Slots())
	for i := range w.queues {
		cache.Take(w.queues[i].ring[:])
	}
	cache.Flush()
	w.clockCost = time.Hour
	for range 100 {
		const readings = 100
		began := now()
		for range readings - 1 {
			now()
		}
		w.clockCost = min(w.clockCost, (now()-began)/readings)
	}
}

// load has each queue start from its own share of the frames.
func (w *wire) load(frames []frame) {
	w.frames = frames
	for i := range w.queues {
		w.queues[i].next = i * len(frames) / len(w.queues)
	}
}

// end is the device of one interface.
type end struct {
	*wire
	id  vector.Interface
	wan bool
}

func (end) Info() iface.Info { return iface.Info{MTU: 1500, MaxMTU: 1500, Carrier: true} }

func (e end) Receive(b *dataplane.Batch) {
	q, frames := &e.queues[b.Worker()], e.frames
	if q.remaining == 0 || frames[0].fromWan != e.wan {
		return
	}
	began, first := now(), q.taken%rotation
	buffers := q.ring[first:min(first+b.Room(), first+q.remaining, rotation)]
	if len(e.queues) > 1 && b.Congested() { // nothing may be lost, so waiting counts as the graph's time
		return
	}
	for i, buffer := range buffers {
		r, f, start := b.Len()+i, &frames[q.next], uint32(buffer)+vector.Headroom
		b.Buffer[r], b.Start[r], b.End[r] = buffer, start, start+uint32(f.length)
		if *(*[64]byte)(b.Bytes(start, start+64)) = [64]byte(f.bytes[:]); f.length > 64 {
			copy(b.Bytes(start, b.End[r]), f.bytes[:])
		}
		if outer := e.workload.outer; outer != nil {
			b.End[r] += uint32(copy(b.Bytes(start, b.End[r]), outer))
			copy(b.Bytes(start, b.End[r])[len(outer):], f.whole())
		}
		e.from[buffer.Slot()] = int32(q.next)
		if q.next++; q.next == len(frames) {
			q.next = 0
		}
	}
	b.Extend(len(buffers), e.id)
	if b.Buffers.Take(buffers) < len(buffers) {
		panic("the pool is empty")
	}
	q.taken, q.remaining = q.taken+len(buffers), q.remaining-len(buffers)
	q.spent += now() - began + e.clockCost
}

func (e end) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	began, q := now(), &e.queues[b.Worker()]
	for _, r := range rows {
		if f := &e.frames[e.from[b.Buffer[r].Slot()]]; f.fromWan != e.wan && e.isRight(f, b.Frame(r)) {
			q.right++
		}
		if e.replies != nil {
			e.replies = append(e.replies, replyTo(b.Frame(r)))
		}
	}
	iface.Discard(b, rows)
	q.spent += now() - began + e.clockCost
}

func (w *wire) isRight(f *frame, out []byte) bool {
	if w.workload.right != nil {
		return w.workload.right(f, out)
	}
	return f.forwarded(out, w.workload.translated)
}

var epoch = time.Now()

// now reads only the monotonic clock, which halves the cost.
func now() time.Duration { return time.Since(epoch) }
