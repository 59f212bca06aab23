package vector

import "errors"

// Slab hands out the items of an [Array] by number, from 1.
type Slab[T any] struct {
	items   Array[T]
	free    Array[uint32] // a stack
	freed   int
	highest uint32
}

// NewSlab reserves room for limit items, which must hold no pointers.
func NewSlab[T any](limit int) (s Slab[T], err error) {
	var errs [2]error
	s.items, errs[0] = NewArray[T](limit+1, Sparse)
	s.free, errs[1] = NewArray[uint32](limit, Sparse)
	return s, errors.Join(errs[:]...)
}

// At returns an item.
func (s *Slab[T]) At(id uint32) *T { return &s.items.Items[id] }

// Prefetch starts loading some items.
func (s *Slab[T]) Prefetch(ids []uint32) { Prefetch(s.items.Items, ids) }

// Highest returns the highest number that has ever been handed out.
func (s *Slab[T]) Highest() uint32 { return s.highest }

// Room returns how many more items can be taken.
func (s *Slab[T]) Room() int { return len(s.free.Items) - int(s.highest) + s.freed }

// Take returns the number of an unused item, with whatever it last held, or 0 if there is none.
func (s *Slab[T]) Take() uint32 {
	switch {
	case s.freed > 0:
		s.freed--
		return s.free.Items[s.freed]
	case s.Room() > 0:
		s.highest++
		return s.highest
	}
	return 0
}

// Put gives an item back.
func (s *Slab[T]) Put(id uint32) {
	s.free.Items[s.freed] = id
	s.freed++
}

// Free returns the memory to the kernel.
func (s *Slab[T]) Free() {
	s.items.Free()
	s.free.Free()
}
