package conntrack

import (
	"math/bits"

	"weft/vector"
)

const (
	bucketSlots = 6
	// flowsPerBucket keeps a full table's index half empty, so that 97% of buckets do not overflow.
	flowsPerBucket = bucketSlots / 2

	everyTag = 0x0000_0101_0101_0101
	passedBy = 1 << (8 * bucketSlots)
)

// bucket is half a cache line of the index.
type bucket struct {
	// tags has one byte of each slot's hash, or 0 for a free slot. Its top 16 bits count the
	// entries that found this bucket full and went on, so that a search knows when to stop.
	tags  uint64
	flows [bucketSlots]ID
}

// matches has the top bit set in the byte of each slot that may hold the tag. The lowest one does.
func (b *bucket) matches(tag uint8) uint64 {
	x := b.tags ^ everyTag*uint64(tag)
	return (x - everyTag) &^ x & (everyTag << 7)
}

// slotOf returns the slot of the lowest match, or the last slot if there is none.
func slotOf(matches uint64) uint { return uint(bits.TrailingZeros64(matches|passedBy>>1)) / 8 }

// likely returns the first flow with the tag, or if there is none, any flow or 0.
func (b *bucket) likely(tag uint8) ID { return b.flows[slotOf(b.matches(tag))] }

func (t *Table) home(key Key) (bucket uint32, tag uint8) {
	hash := t.hasher.Pair(key.lo, key.hi)
	return vector.Scale(hash, uint32(len(t.buckets.Items))), max(uint8(hash), 1)
}

func (t *Table) nextBucket(at uint32) uint32 {
	if at++; int(at) == len(t.buckets.Items) {
		return 0
	}
	return at
}

func (t *Table) search(key Key, addresses *wide, at uint32, tag uint8) ID {
	for range t.buckets.Items {
		b := &t.buckets.Items[at]
		for m := b.matches(tag); m != 0; m &= m - 1 {
			if id := b.flows[slotOf(m)]; t.Flow(id).key == key && (!key.six() || t.wide.Items[id] == *addresses) {
				return id
			}
		}
		if b.tags < passedBy {
			break
		}
		at = t.nextBucket(at)
	}
	return 0
}

func (t *Table) index(id ID, at uint32, tag uint8) {
	for ; ; at = t.nextBucket(at) {
		b := &t.buckets.Items[at]
		if free := b.matches(0); free != 0 {
			b.tags |= uint64(tag) << (8 * slotOf(free))
			b.flows[slotOf(free)] = id
			return
		}
		b.tags += passedBy
	}
}

func (t *Table) unindex(id ID) {
	for at, _ := t.home(t.Flow(id).key); ; at = t.nextBucket(at) {
		b := &t.buckets.Items[at]
		for slot, held := range b.flows {
			if held == id {
				b.tags &^= 0xff << (8 * slot)
				b.flows[slot] = 0
				return
			}
		}
		b.tags -= passedBy
	}
}
