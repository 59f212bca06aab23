package sets

import (
	"container/heap"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"net/netip"

	"weft/vector"
	"weft/vector/index"
	"weft/vector/record"
)

// MaxTimed is the most members that expire, in all sets together.
const MaxTimed = 500_000

// key is a prefix in a set. An IPv4 address is the top of the first word.
type key struct {
	words     [2]uint64
	set       uint32
	six, bits uint8
}

func keyOf(set uint32, p netip.Prefix) key {
	bytes := p.Addr().As16()
	k := key{[2]uint64{binary.BigEndian.Uint64(bytes[:]), binary.BigEndian.Uint64(bytes[8:])}, set, 1, 0}
	if p.Addr().Is4() {
		k.words, k.six = [2]uint64{k.words[1] << 32}, 0
	}
	return k.cut(p.Bits())
}

func (k key) cut(bits int) key {
	k.words[0] &^= math.MaxUint64 >> min(bits, 64)
	k.words[1] &^= math.MaxUint64 >> max(bits-64, 0)
	k.bits = uint8(bits)
	return k
}

func (k key) prefix() netip.Prefix {
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:], k.words[0])
	binary.BigEndian.PutUint64(bytes[8:], k.words[1])
	addr, _ := netip.AddrFromSlice(bytes[:4+12*k.six])
	return netip.PrefixFrom(addr, int(k.bits))
}

type entry struct {
	key
	until int64
	place int // in the agenda
}

// timedTable is prefixes with the times at which they expire. It never allocates.
type timedTable struct {
	hasher  vector.Hasher
	index   index.Index
	entries vector.Array[entry]  // by slot, from 1; a free one's time is 0
	agenda  vector.Array[uint32] // a heap of the slots in use, the first to expire on top; and then the free ones
	held    int
	highest int // slot that has been used
	watches record.Watches
	// By IP version: how many members have each length, and a bit for each that some have.
	byLength [2][129]int32
	lengths  [2][3]uint64
}

func (t *timedTable) reserve(limit int, seed [32]byte) error {
	var errs [3]error
	t.hasher = vector.NewHasher(seed, "timed members")
	t.index, errs[0] = index.New(limit, vector.Sparse)
	t.entries, errs[1] = vector.NewArray[entry](limit+1, vector.Sparse)
	t.agenda, errs[2] = vector.NewArray[uint32](limit, vector.Sparse)
	return errors.Join(errs[:]...)
}

// Release implements [dataplane.State].
func (t *timedTable) Release() {
	t.index.Free()
	t.entries.Free()
	t.agenda.Free()
}

func (t *timedTable) home(k key) index.Home {
	return t.index.Home(t.hasher.Pair(t.hasher.Pair(k.words[0], k.words[1]), uint64(k.set)<<16|uint64(k.six)<<8|uint64(k.bits)))
}

// find returns a slot, or 0.
func (t *timedTable) find(k key) uint32 {
	for slot := range t.index.Candidates(t.home(k)) {
		if t.entries.Items[slot].key == k {
			return slot
		}
	}
	return 0
}

// covering returns the slot of a member that holds all of a prefix and lasts beyond a time, or 0.
func (t *timedTable) covering(k key, now int64) uint32 {
	for word, lengths := range t.lengths[k.six] {
		for ; lengths != 0; lengths &= lengths - 1 {
			if length := word*64 + bits.TrailingZeros64(lengths); length <= int(k.bits) {
				if slot := t.find(k.cut(length)); t.entries.Items[slot].until > now {
					return slot
				}
			}
		}
	}
	return 0
}

func (t *timedTable) full() bool { return t.held == len(t.agenda.Items) }

// first returns the slot that is first to expire. There must be one.
func (t *timedTable) first() uint32 { return t.agenda.Items[0] }

// insert needs room.
func (t *timedTable) insert(k key, until int64) {
	if t.held == t.highest {
		t.highest++
		t.agenda.Items[t.held] = uint32(t.highest)
	}
	slot := t.agenda.Items[t.held]
	t.entries.Items[slot] = entry{key: k, place: t.held}
	t.index.Add(t.home(k), slot)
	t.count(k, 1)
	t.reschedule(slot, until)
}

func (t *timedTable) reschedule(slot uint32, until int64) {
	t.entries.Items[slot].until = until
	heap.Fix((*agenda)(t), t.entries.Items[slot].place)
	t.watches.Changed(slot)
}

func (t *timedTable) remove(slot uint32) {
	e := &t.entries.Items[slot]
	place := e.place
	(*agenda)(t).Swap(place, t.held-1)
	if t.count(e.key, -1); place < t.held {
		heap.Fix((*agenda)(t), place)
	}
	t.index.Delete(t.home(e.key), slot)
	e.until = 0
	t.watches.Changed(slot)
}

func (t *timedTable) count(k key, by int) {
	t.held += by
	t.byLength[k.six][k.bits] += int32(by)
	word, bit := &t.lengths[k.six][k.bits/64], uint64(1)<<(k.bits%64)
	if *word &^= bit; t.byLength[k.six][k.bits] > 0 {
		*word |= bit
	}
}

// agenda is for [heap.Fix] alone, since pushing and popping would allocate.
type agenda timedTable

func (a *agenda) at(i int) *entry    { return &a.entries.Items[a.agenda.Items[i]] }
func (a *agenda) Len() int           { return a.held }
func (a *agenda) Less(i, j int) bool { return a.at(i).until < a.at(j).until }
func (a *agenda) Push(any)           { panic("use insert") }
func (a *agenda) Pop() any           { panic("use remove") }

func (a *agenda) Swap(i, j int) {
	a.agenda.Items[i], a.agenda.Items[j] = a.agenda.Items[j], a.agenda.Items[i]
	a.at(i).place, a.at(j).place = i, j
}
