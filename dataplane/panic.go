package dataplane

import (
	"fmt"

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
		w.report(w.current, fmt.Sprint(recover()))
		if w.polling {
			w.receive()
		}
		w.contain()
	}()
	work(w)
	return true
}

// leaveOut deals with the rows for a node that has been taken out.
func (w *Worker) leaveOut(s *step) {
	if s.vertex.FailOpen {
		w.dispatch(s)
	} else {
		w.dropRows(s.faults[takenOut], &w.selection)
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
