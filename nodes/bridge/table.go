package bridge

import (
	"math/bits"
	"sync/atomic"

	"weft/vector"
	"weft/vector/record"
)

const (
	ways         = 5
	firstBuckets = 256
)

// bucket is one cache line.
type bucket struct {
	keys      [ways]atomic.Uint64
	sightings [ways]atomic.Uint32
	statics   uint32 // a bit for each way
}

// table is a hash table that one worker writes while all read it. A key is in one of two buckets,
// nearly always the first. The table grows by linear hashing, three buckets for two keys, so that it
// takes only the memory and the cache that its keys need, and never stops to be copied.
type table struct {
	buckets  vector.Array[bucket]
	capacity uint32
	secret   [3]uint64
	size     atomic.Uint32          // of the buckets in use
	learned  [1 << 16]atomic.Uint32 // by the number of the domain
	count    atomic.Uint32
	watches  record.Watches
}

func newTable(seed [32]byte, capacity uint32) (t *table, err error) {
	hasher := vector.NewHasher(seed, "stations")
	t = &table{capacity: capacity, secret: [3]uint64{hasher.Pair(0, 0), hasher.Pair(0, 1) | 1, hasher.Pair(0, 2) | 1}}
	t.size.Store(firstBuckets)
	t.buckets, err = vector.NewArray[bucket](int(bucketsFor(capacity)), vector.Dense)
	return t, err
}

func bucketsFor(keys uint32) uint32 { return keys + keys/2 }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// maskFor covers the buckets that there will be when the present doubling is complete.
func maskFor(size uint32) uint32 { return 1<<bits.Len32(size) - 1 }

// homes returns a key's two buckets, in a table of so many.
func (t *table) homes(k key, size uint32) (homes [2]uint32) {
	hash, mask := fold(fold(uint64(k)^t.secret[0], t.secret[1]), t.secret[2]), maskFor(size)
	for i, half := range [...]uint32{uint32(hash), uint32(hash >> 32)} {
		if homes[i] = half & mask; homes[i] >= size {
			homes[i] &= mask >> 1
		}
	}
	return homes
}

// slot numbers a way of a bucket.
type slot uint32

func (t *table) at(s slot) (*bucket, slot) { return &t.buckets.Items[s/ways], s % ways }

// find may be called on any worker. It can miss a key at the instant when that is being moved.
func (t *table) find(k key) (_ slot, _ sighting, found bool) {
	for _, home := range t.homes(k, t.size.Load()) {
		b := &t.buckets.Items[home]
		for way := range b.keys {
			if b.keys[way].Load() == uint64(k) {
				s := sighting(b.sightings[way].Load())
				return slot(home*ways) + slot(way), s, b.keys[way].Load() == uint64(k)
			}
		}
	}
	return 0, 0, false
}

func (t *table) learnedIn(k key) *atomic.Uint32 { return &t.learned[k>>macBits] }
func (t *table) full() bool                     { return t.count.Load() == t.capacity }

// The rest is for the writer alone.

func (t *table) get(s slot) entry {
	b, way := t.at(s)
	return entry{key(b.keys[way].Load()), sighting(b.sightings[way].Load()), b.statics>>way&1 != 0}
}

// set fills a slot that is empty, or that has the same key.
func (t *table) set(s slot, e entry) {
	b, way := t.at(s)
	if b.statics &^= 1 << way; e.static {
		b.statics |= 1 << way
	}
	b.sightings[way].Store(uint32(e.sighting))
	b.keys[way].Store(uint64(e.key))
	t.watches.Changed(uint32(s))
}

func (t *table) vacate(s slot) {
	b, way := t.at(s)
	b.keys[way].Store(0)
	t.watches.Changed(uint32(s))
}

func (t *table) tally(e entry, change int32) {
	if t.count.Add(uint32(change)); !e.static {
		t.learnedIn(e.key).Add(uint32(change))
	}
}

func (t *table) remove(s slot) {
	t.tally(t.get(s), -1)
	t.vacate(s)
}

// add puts in a key that is not there, if there is room. It never displaces another.
func (t *table) add(e entry) bool {
	if t.full() {
		return false
	}
	for t.size.Load() < bucketsFor(t.count.Load()+1) {
		t.split()
	}
	s, ok := t.makeRoom(e.key)
	if ok {
		t.set(s, e)
		t.tally(e, 1)
	}
	return ok
}

func (t *table) vacancy(homes ...uint32) (slot, bool) {
	for _, home := range homes {
		for way := range ways {
			if t.buckets.Items[home].keys[way].Load() == 0 {
				return slot(home*ways) + slot(way), true
			}
		}
	}
	return 0, false
}

// makeRoom finds a slot for a key, if need be by moving another to its other bucket.
func (t *table) makeRoom(k key) (slot, bool) {
	homes := t.homes(k, t.size.Load())
	if s, ok := t.vacancy(homes[:]...); ok {
		return s, true
	}
	for i := range uint32(2 * ways) {
		s := slot(homes[i/ways]*ways + i%ways)
		others := t.homes(t.get(s).key, t.size.Load())
		if to, ok := t.vacancy(others[:]...); ok {
			t.set(to, t.get(s))
			t.vacate(s)
			return s, true
		}
	}
	return 0, false
}

// split adds a bucket, which takes its share of one other's keys.
func (t *table) split() {
	added := t.size.Load()
	old, moved := added&(maskFor(added)>>1), uint32(0)
	var left [ways]slot
	for s := slot(old * ways); s < slot(old*ways+ways); s++ {
		if e := t.get(s); e.key != 0 {
			if homes := t.homes(e.key, added+1); homes[0] == added || homes[0] != old && homes[1] == added {
				t.set(slot(added*ways+moved), e)
				left[moved], moved = s, moved+1
			}
		}
	}
	t.size.Store(added + 1)
	for _, s := range left[:moved] {
		t.vacate(s)
	}
}

// each calls do for the entries of some buckets, and reports whether there are more.
func (t *table) each(first, buckets uint32, do func(slot, entry)) (more bool) {
	for s, end := slot(first*ways), slot(min(first+buckets, t.size.Load())*ways); s < end; s++ {
		if e := t.get(s); e.key != 0 {
			do(s, e)
		}
	}
	return first+buckets < t.size.Load()
}
