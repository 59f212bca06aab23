package conntrack

import (
	"errors"
	"math/bits"

	"weft/vector"
)

// A full table makes room by evicting a flow that is expendable: it has had no answer, its
// handshake is not complete, or it has closed. A hand goes round these, and the new flow takes the
// place of the one evicted, so each lasts as long as all the others together let it.

func (f *Flow) expendable() bool {
	switch {
	case f.has(lasting):
		return false
	case f.state < SynSent:
		return f.state&1 == 0
	case f.state >= TimeWait:
		return true
	}
	// A connection that was picked up has yet to be heard from the other way.
	unanswered := f.counts[Reply].packets == 0 && !f.has(carried)
	return (f.state < Established || unanswered) && !f.has(proxied)
}

// grade records whether a flow is expendable, after anything that may have changed that. The same
// changes are those worth saving.
func (t *Table) grade(id ID, f *Flow) {
	t.expendable[f.flags&translated/translated].set(id, f.expendable())
	t.watches.Changed(uint32(id))
}

// Evict removes an expendable flow, perhaps only a translated one, and reports whether there was any.
func (t *Table) Evict(onlyTranslated bool) bool {
	id := t.expendable[1].after(t.hand)
	if other := t.expendable[0].after(t.hand); !onlyTranslated && other != 0 && (id == 0 || other-t.hand-1 < id-t.hand-1) {
		id = other
	}
	if id == 0 {
		return false
	}
	t.hand = id
	t.Evicted++
	t.finish(id, Evicted)
	return true
}

// idSet is a bitmap in which the next member is found quickly, however few there are.
type idSet struct {
	words, summary vector.Array[uint64] // summary has a bit for each word that is not zero
	members        int
}

func newIDSet(limit int) (s idSet, err error) {
	var errs [2]error
	s.words, errs[0] = vector.NewArray[uint64](limit/64+2, vector.Sparse)
	s.summary, errs[1] = vector.NewArray[uint64](limit/64/64+2, vector.Sparse)
	return s, errors.Join(errs[:]...)
}

func (s *idSet) free() {
	s.words.Free()
	s.summary.Free()
}

func (s *idSet) set(id ID, member bool) {
	word, bit := &s.words.Items[id/64], uint64(1)<<(id%64)
	if member == (*word&bit != 0) {
		return
	}
	if *word ^= bit; member {
		s.members++
	} else {
		s.members--
	}
	if *word&^bit == 0 {
		s.summary.Items[id/64/64] ^= 1 << (id / 64 % 64)
	}
}

// after returns the first member after an ID, going round, or 0.
func (s *idSet) after(id ID) ID {
	if s.members == 0 {
		return 0
	}
	id++
	if rest := s.words.Items[id/64] >> (id % 64); rest != 0 {
		return id + ID(bits.TrailingZeros64(rest))
	}
	for word := id/64 + 1; ; word = (word/64 + 1) % ID(len(s.summary.Items)) * 64 {
		if rest := s.summary.Items[word/64] >> (word % 64); rest != 0 {
			word += ID(bits.TrailingZeros64(rest))
			return 64*word + ID(bits.TrailingZeros64(s.words.Items[word]))
		}
	}
}
