package dataplane

import "weft/vector"

// Batch is a worker's vector, with what a node needs to work on it.
type Batch struct {
	vector.Vector
	// Next is the edge that each row takes when the node returns. It starts as all zeros.
	Next [vector.Size]Edge
	// Now is the worker's clock, in nanoseconds since 1970. It never goes back.
	Now int64
	// Buffers is the worker's stock, for devices. Other nodes leave buffers to the engine.
	Buffers vector.Cache
	// Spare is room for a list of rows, for a node's own use during a call.
	Spare [vector.Size]Row

	length int
	limit  int
	owner  [vector.Size]uint8
	hops   [vector.Size]uint8
	depth  uint8 // the most hops that any row had when the vector was filled
	serial uint32
	worker *Worker
}

// Len returns the number of rows in the vector.
func (b *Batch) Len() int { return b.length }

// Room returns how many more rows an input node may add.
func (b *Batch) Room() int { return b.limit - b.length }

// Append adds a packet to the vector. It is for input nodes, while there is room.
func (b *Batch) Append(p *vector.Packet) {
	if b.length == b.limit {
		panic("Append to a full vector")
	}
	b.Set(Row(b.length), p)
	b.length++
	b.resetColumns(p.Buffer)
}

// Extend adds n rows whose Buffer, Start and End an input node has already written.
func (b *Batch) Extend(n int, in vector.Interface) {
	for r := b.length; r < b.length+n; r++ {
		b.Cut[r], b.Time[r], b.In[r], b.Flags[r] = 0, b.Now, in, 0
	}
	clear(b.VRF[b.length : b.length+n])
	b.resetColumns(b.Buffer[b.length : b.length+n]...)
	b.length += n
}

// Hand sends row r to a worker, which may be this one, by a [Queued] edge.
func (b *Batch) Hand(r Row, edge Edge, worker int) { b.Next[r], b.owner[r] = edge, uint8(worker) }

// Worker returns the number of the worker.
func (b *Batch) Worker() int { return b.worker.index }

// Stepped reports whether the workers are stepped by hand, and so have no device to keep waiting.
func (w *Worker) Stepped() bool { return !w.engine.threaded }

// Serial returns a number that no recent call on any worker has returned, to identify a datagram.
func (b *Batch) Serial() uint32 {
	b.serial++
	return b.serial*uint32(len(b.worker.inbox)) + uint32(b.worker.index)
}

// Emit makes a packet of the given length, from [vector.Local], that takes a [Queued] edge on this
// worker. The node fills it in before it returns. Emit returns nil if there is no room.
func (b *Batch) Emit(edge Edge, length int) *vector.Packet {
	w := b.worker
	x := &w.current.exits[edge]
	if x.action != queue {
		panic("Emit needs a Queued edge")
	}
	if b.depth >= MaxHops {
		return nil
	}
	p, ok := b.Buffers.Alloc(length)
	if !ok {
		return nil
	}
	entry := w.spill.reserve()
	if entry == nil {
		b.Buffers.Free(p.Buffer)
		return nil
	}
	p.Time = b.Now
	b.resetColumns(p.Buffer)
	*entry = queued{Packet: p, node: x.node, hops: b.depth + 1}
	x.tally.packets++
	w.totals.Generated++
	return &entry.Packet
}

// Spilled returns how many packets wait for a later vector on this worker, of at most [SpillSize].
func (b *Batch) Spilled() int { return int(b.worker.spill.tail - b.worker.spill.head) }

// Release gives the node back all that it holds on this worker, in order, in a later vector.
// That costs no hop, so a node must not answer packets that come back by holding and releasing them
// again at once. What does not fit within [SpillSize] stays held.
func (b *Batch) Release() {
	s := b.worker.current
	if s.held == nil {
		return
	}
	s.held.Publish()
	for range s.held.available() {
		entry := b.worker.spill.reserve()
		if entry == nil {
			break
		}
		*entry = *s.held.take()
		entry.node = s.vertex.id
	}
	s.held.acknowledge()
}

// Congested reports whether another worker is falling behind with what this one hands it. An input
// that can wait, such as a file, should.
func (b *Batch) Congested() bool {
	for _, other := range b.worker.engine.workers {
		for _, q := range other.inbox {
			if q.Len() > handoffSize/4 {
				return true
			}
		}
	}
	return false
}

// StayAwake keeps the worker from sleeping after this round, for a device with work unfinished.
func (b *Batch) StayAwake() { b.worker.busy = true }
