package dataplane

import (
	"fmt"
	"math/bits"
	"runtime/debug"

	"weft/vector"
)

// guard calls work, which calls into nodes, and reports whether it ran to its end. A node that
// panics loses the rows that it was given; the rest of the vector goes on.
func (w *Worker) guard(s *step, work func(*Worker)) (finished bool) {
	w.current, w.selection, w.spillMark = s, vector.Mask{}, w.spill.tail
	defer func() {
		if finished {
			return
		}
		w.report(fmt.Sprint(recover()))
		if w.polling {
			w.receive()
		}
		w.contain()
	}()
	work(w)
	return true
}

// report logs a node's first panic, and ever fewer of those that follow.
func (w *Worker) report(cause string) {
	s := w.current
	if s.panics++; bits.OnesCount64(s.panics) == 1 {
		go w.engine.log.Error("node panicked", "node", s.vertex.Name, "worker", w.index, "times", s.panics,
			"cause", cause, "stack", string(debug.Stack()))
	}
}

// contain drops what the current node was given or had begun to make, save what a device has taken.
func (w *Worker) contain() {
	b, s := &w.batch, w.current
	var rows vector.Mask
	for edge := range s.exits {
		if x := &s.exits[edge]; x.action == sent {
			vector.Extract(&b.Next, Edge(edge), &w.selection, &rows)
			w.leave(s, x, &rows)
		}
	}
	w.dropRows(s.faults[panicked], &w.selection)
	for q := w.spill; q.tail != w.spillMark; q.room++ {
		q.tail--
		b.Buffers.Free(q.at(q.tail).Buffer)
		s.faults[panicked].packets++
		w.totals.Dropped++
	}
}
