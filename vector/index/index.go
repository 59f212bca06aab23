// Package index finds numbered entries by hash. It keeps no keys: the caller has them, and checks
// each candidate. Hashes must be keyed, or senders could fill one bucket.
package index

import (
	"iter"
	"math/bits"

	"weft/vector"
)

const (
	slots = 6
	// perBucket keeps a full index half empty, so that 97% of buckets do not overflow.
	perBucket = slots / 2
	// BytesPerEntry is the memory that an entry takes in a full index, rounded up.
	BytesPerEntry = 32/perBucket + 1

	everyTag = 0x0000_0101_0101_0101
	passedBy = 1 << (8 * slots)
)

// Bucket is half a cache line of an index.
type Bucket struct {
	// tags has one byte of each slot's hash, or 0 for a free slot. Its top 16 bits count the
	// entries that found this bucket full and went on, so that a search knows when to stop.
	tags uint64
	ids  [slots]uint32
}

// matches has the top bit set in the byte of each slot that may hold the tag. The lowest one does.
func (b *Bucket) matches(tag uint8) uint64 {
	x := b.tags ^ everyTag*uint64(tag)
	return (x - everyTag) &^ x & (everyTag << 7)
}

// slotOf returns the slot of the lowest match, or the last slot if there is none.
func slotOf(matches uint64) uint { return uint(bits.TrailingZeros64(matches|passedBy>>1)) / 8 }

// Likely returns the first entry with the tag, or if there is none, any entry or 0.
func (b *Bucket) Likely(tag uint8) uint32 { return b.ids[slotOf(b.matches(tag))] }

// Index is a bounded set of numbers other than 0. It lives outside the Go heap.
type Index struct{ vector.Array[Bucket] }

// New makes an index for up to limit entries.
func New(limit int, pages vector.Pages) (Index, error) {
	buckets, err := vector.NewArray[Bucket](limit/perBucket+1, pages)
	return Index{buckets}, err
}

// Home is where a search starts.
type Home struct {
	Bucket uint32
	Tag    uint8
}

// Home returns the home of a hash.
func (x *Index) Home(hash uint64) Home {
	return Home{vector.Scale(hash, uint32(len(x.Items))), max(uint8(hash), 1)}
}

func (x *Index) after(at uint32) uint32 {
	if at++; int(at) == len(x.Items) {
		return 0
	}
	return at
}

// Candidates yields every entry that was added at a home, and a few that were not.
func (x *Index) Candidates(h Home) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		at := h.Bucket
		for range x.Items {
			b := &x.Items[at]
			for m := b.matches(h.Tag); m != 0; m &= m - 1 {
				if id := b.ids[slotOf(m)]; id != 0 && !yield(id) {
					return
				}
			}
			if b.tags < passedBy {
				return
			}
			at = x.after(at)
		}
	}
}

// All yields every entry.
func (x *Index) All(yield func(uint32) bool) {
	for i := range x.Items {
		for _, id := range x.Items[i].ids {
			if id != 0 && !yield(id) {
				return
			}
		}
	}
}

// Add adds an entry, for which there must be room.
func (x *Index) Add(h Home, id uint32) {
	for at := h.Bucket; ; at = x.after(at) {
		b := &x.Items[at]
		if free := b.matches(0); free != 0 {
			b.tags |= uint64(h.Tag) << (8 * slotOf(free))
			b.ids[slotOf(free)] = id
			return
		}
		b.tags += passedBy
	}
}

// Delete deletes an entry that was added at the home.
func (x *Index) Delete(h Home, id uint32) {
	for at := h.Bucket; ; at = x.after(at) {
		b := &x.Items[at]
		for slot, held := range b.ids {
			if held == id {
				b.tags &^= 0xff << (8 * slot)
				b.ids[slot] = 0
				return
			}
		}
		b.tags -= passedBy
	}
}
