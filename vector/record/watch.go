package record

import (
	"errors"

	"weft/vector"
)

// Watch is a queue of the slots of a table that have changed. A slot waits in it at most once, so
// it cannot overflow, however far its reader falls behind. Only the table's worker may use it.
type Watch struct {
	waiting    vector.Array[uint64] // a bit for each slot
	queue      vector.Array[uint32]
	first, len int
	next       *Watch
}

// NewWatch makes a watch for a table of so many slots.
func NewWatch(slots int) (*Watch, error) {
	var w Watch
	var errs [2]error
	w.waiting, errs[0] = vector.NewArray[uint64](slots/64+1, vector.Sparse)
	w.queue, errs[1] = vector.NewArray[uint32](slots, vector.Sparse)
	if err := errors.Join(errs[:]...); err != nil {
		w.Free()
		return nil, err
	}
	return &w, nil
}

// Free returns the memory of a watch that is no longer among any [Watches].
func (w *Watch) Free() {
	w.waiting.Free()
	w.queue.Free()
}

// Len returns the number of slots that wait.
func (w *Watch) Len() int { return w.len }

// Take returns the slot that has waited longest. There must be one.
func (w *Watch) Take() uint32 {
	slot := w.queue.Items[w.first]
	w.waiting.Items[slot/64] &^= 1 << (slot % 64)
	if w.first, w.len = w.first+1, w.len-1; w.len == 0 || w.first == len(w.queue.Items) {
		w.first = 0 // so that a reader who keeps up touches few pages
	}
	return slot
}

func (w *Watch) add(slot uint32) {
	word, bit := &w.waiting.Items[slot/64], uint64(1)<<(slot%64)
	if *word&bit != 0 {
		return
	}
	at := w.first + w.len
	if at >= len(w.queue.Items) {
		at -= len(w.queue.Items)
	}
	*word, w.queue.Items[at], w.len = *word|bit, slot, w.len+1
}

// Watches is those on one table. The zero value has none, and a change then costs one comparison.
type Watches struct{ first *Watch }

// Changed tells them all that a slot has been filled, changed or emptied.
func (all *Watches) Changed(slot uint32) {
	for w := all.first; w != nil; w = w.next {
		w.add(slot)
	}
}

// Add starts a watch.
func (all *Watches) Add(w *Watch) { w.next, all.first = all.first, w }

// Remove ends a watch that was added.
func (all *Watches) Remove(w *Watch) {
	link := &all.first
	for *link != w {
		link = &(*link).next
	}
	*link = w.next
}
