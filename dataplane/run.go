package dataplane

import (
	"encoding/binary"
	"math/bits"

	"weft/vector"
)

// run calls nodes, in planned order, until no row is pending.
func (w *Worker) run() {
	in := w.instance
	for word := 0; word < len(in.ready); {
		if in.ready[word] == 0 {
			word++
			continue
		}
		s := &in.steps[64*word+bits.TrailingZeros64(in.ready[word])]
		in.ready[word] &= in.ready[word] - 1
		w.selection, s.pending = s.pending, vector.Mask{}
		if s.loops != nil {
			in.pend(s.loops, &w.selection)
			word = s.loops.index / 64
			continue
		}
		w.process(s)
	}
}

func (in *instance) pend(s *step, rows *vector.Mask) {
	s.pending.Join(rows)
	in.markReady(s)
}

func (in *instance) markReady(s *step) { in.ready[uint(s.index)/64] |= 1 << (uint(s.index) % 64) }

// list returns the selection as a list. When all rows keep together, the list is made only once.
func (w *Worker) list() []Row {
	if w.selection != w.listed {
		w.listed = w.selection
		w.rows = w.listed.List(&w.rowSpace)
	}
	return w.rows
}

// process calls a node, and those after it for as long as all rows keep together.
func (w *Worker) process(s *step) {
	b, rows := &w.batch, w.list()
	for {
		w.current, w.spillMark = s, w.spill.tail
		clear(b.Next[:b.length])
		if w.watching {
			w.entering(rows)
		}
		if s.health.out.Load() {
			w.leaveOut(s)
			return
		}
		began := s.begin()
		s.Process(b, rows)
		s.end(began, len(rows))
		if s = w.moveOn(s, rows); s == nil {
			return
		}
	}
}

// moveOn sends the selection on from a node. If all of it goes to the node that is next to run, and
// that has no other rows, it returns that node to be called at once.
func (w *Worker) moveOn(s *step, rows []Row) *step {
	edge := w.batch.Next[rows[0]]
	if int(edge) >= len(s.exits) || s.exits[edge].action == wait || !w.allTake(edge, rows) {
		w.dispatch(s)
		return nil
	}
	x, pending := &s.exits[edge], uint64(0)
	for _, word := range w.instance.ready {
		pending |= word
	}
	if x.action == pass && !x.back && pending == 0 && (!w.watching || w.watcher.followed.Empty()) {
		x.tally.packets += uint64(len(rows))
		return x.to
	}
	all := w.listed
	w.selection = vector.Mask{}
	w.leave(s, x, &all)
	return nil
}

func (w *Worker) allTake(edge Edge, rows []Row) bool {
	if len(rows) > 16 {
		var taken vector.Mask
		rest := w.listed
		vector.Extract(&w.batch.Next, edge, &rest, &taken)
		return rest.Empty()
	}
	for _, r := range rows[1:] {
		if w.batch.Next[r] != edge {
			return false
		}
	}
	return true
}

func (w *Worker) poll() {
	b, s := &w.batch, w.current
	if s.health.out.Load() {
		return
	}
	clear(b.Next[:b.limit])
	began := s.begin()
	w.polling = true
	s.Poll(b)
	w.polling = false
	if b.length == 0 {
		return
	}
	s.end(began, b.length)
	w.receive()
	if next := w.moveOn(s, w.list()); next != nil {
		w.process(next)
	}
}

// receive takes charge of the rows that an input node added.
func (w *Worker) receive() {
	b := &w.batch
	w.busy, w.polling = true, false
	w.totals.Received += uint64(b.length)
	w.selection = vector.FirstRows(b.length)
	clear(b.hops[:b.length])
	if w.watching {
		w.entering(w.list())
	}
}

// dispatch moves the selection along the edges that the node named, one edge at a time.
func (w *Worker) dispatch(s *step) {
	b := &w.batch
	var rows vector.Mask
	for first := true; !w.selection.Empty(); first = false {
		edge := b.Next[w.selection.First()]
		vector.Extract(&b.Next, edge, &w.selection, &rows)
		switch {
		case int(edge) >= len(s.exits):
			w.dropRows(s.faults[noSuchEdge], &rows)
		case first && s.exits[edge].action == wait: // nothing went ahead, so waiting would never end
			w.dropRows(s.faults[waitsForNothing], &rows)
		default:
			w.leave(s, &s.exits[edge], &rows)
		}
	}
}

// leave sends rows through one exit.
func (w *Worker) leave(s *step, x *exit, rows *vector.Mask) {
	switch {
	case x.action == drop:
		w.dropRows(x.tally, rows)
		return
	case x.action == consume:
		w.totals.Consumed += w.free(x.tally, rows)
		return
	case x.back && w.batch.hopAll(rows):
	case x.back || x.action == queue || x.action == hold:
		w.leaveOneByOne(s, x, rows)
	}
	n := w.count(x.tally, rows)
	if x.action == sent {
		w.totals.Sent += n
	} else if x.to != nil && n > 0 {
		w.instance.pend(x.to, rows)
	}
}

// hopAll counts a hop for all rows, eight at a time, unless the vector has one that can take no more.
func (b *Batch) hopAll(rows *vector.Mask) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	le, length, used := binary.LittleEndian, (b.length+7)&^7, uint64(0)
	clear(b.hops[b.length:length])
	for i := 0; i < length; i += 8 {
		used |= le.Uint64(b.hops[i:]) + (0x80-MaxHops)*ones
	}
	if used&tops != 0 {
		return false
	}
	for i := 0; i < length; i += 8 {
		spread := rows[i/64] >> (i % 64) & 0xff * ones & 0x8040201008040201 // a bit to each byte
		le.PutUint64(b.hops[i:], le.Uint64(b.hops[i:])+(spread+0x7f*ones)&tops>>7)
	}
	return true
}

// leaveOneByOne takes the exits that can refuse a row. It drops those refused, and takes them out of rows.
func (w *Worker) leaveOneByOne(s *step, x *exit, rows *vector.Mask) {
	b := &w.batch
	var passed, looping, overflowing vector.Mask
	for _, r := range rows.List(&w.exitSpace) {
		if x.action != hold {
			b.hops[r]++
		}
		switch {
		case b.hops[r] > MaxHops:
			looping.Add(r)
		case x.back || w.enqueue(s, x, r):
			passed.Add(r)
		default:
			overflowing.Add(r)
		}
	}
	*rows = passed
	w.dropRows(s.faults[hopLimit], &looping)
	w.dropRows(s.faults[queueFull], &overflowing)
}

func (w *Worker) enqueue(s *step, x *exit, r Row) bool {
	b, q := &w.batch, s.held
	switch {
	case x.action == queue && s.slow != nil: // it has failed open
		q = w.spill
	case x.action == queue:
		owner := int(b.owner[r]) % len(w.inbox)
		q = w.engine.workers[owner].inbox[w.index]
		w.handed |= 1 << owner
	case s.slow != nil && s.holding() < s.slow.size:
		q = s.slow.Queue
	case !s.canHold():
		return false
	}
	entry := q.reserve()
	if entry == nil {
		return false
	}
	*entry = queued{Packet: b.Get(r), node: x.node, hops: b.hops[r], trace: w.watcher.idOf(r)}
	return true
}

func (w *Worker) dropRows(t *tally, rows *vector.Mask) { w.totals.Dropped += w.free(t, rows) }

func (w *Worker) free(t *tally, rows *vector.Mask) uint64 {
	for _, r := range rows.List(&w.exitSpace) {
		w.batch.Buffers.Free(w.batch.Buffer[r])
	}
	return w.count(t, rows)
}

func (w *Worker) count(t *tally, rows *vector.Mask) uint64 {
	if w.watching {
		w.leaving(t, rows)
	}
	n := uint64(rows.Count())
	t.packets += n
	return n
}
