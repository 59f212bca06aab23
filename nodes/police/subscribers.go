package police

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"sync"
	"sync/atomic"

	"weft/nodes/police/meter"
	"weft/vector"
)

const ways, subscriberSets = 4, 1 << 19

// subscribers is a bucket for each subscriber and direction, for all workers together. A full bucket
// is as good as none, so a newcomer takes the fullest of its set: a flood of forged addresses
// neither frees a subscriber that is being held back, nor holds back any other.
type subscribers struct {
	hasher  vector.Hasher
	masks   [2][2]uint64 // by IP version
	sets    vector.Array[set]
	records vector.Array[record] // by cell

	listing sync.RWMutex // keeps the memory from being freed under a command
	freed   bool
}

// set fills a cache line.
type set [ways]struct {
	tag    atomic.Uint64 // the hash of a subscriber, or 0
	bucket meter.Bucket
}

// record is what only listings need.
type record struct{ high, low, kind, dropped atomic.Uint64 }

// subscriber is a prefix, in a VRF and a direction.
type subscriber struct{ high, low, kind uint64 }

const (
	kindSix = 1 << iota
	kindDestination
	kindVRF
)

func newSubscribers(hasher vector.Hasher, prefixes [2]int, sets int) (*subscribers, error) {
	s := &subscribers{hasher: hasher}
	for version, bits := range prefixes {
		s.masks[version] = [2]uint64{^(math.MaxUint64 >> bits), ^(math.MaxUint64 >> max(bits-64, 0))}
	}
	var errs [2]error
	s.sets, errs[0] = vector.NewArray[set](sets, vector.Sparse)
	s.records, errs[1] = vector.NewArray[record](sets*ways, vector.Sparse)
	err := errors.Join(errs[:]...)
	if err != nil {
		s.free()
	}
	return s, err
}

func (s *subscribers) free() {
	s.listing.Lock()
	defer s.listing.Unlock()
	s.freed = true
	s.sets.Free()
	s.records.Free()
}

// of returns the subscriber at one end of row r.
func (s *subscribers) of(v *vector.Vector, r vector.Row, side vector.Side) subscriber {
	kind := uint64(v.VRF[r])*kindVRF | uint64(side)*kindDestination
	if v.Flags[r]&vector.Six == 0 {
		return subscriber{uint64(v.IP4(r).Address(side)) << 32 & s.masks[0][0], 0, kind}
	}
	address := v.IP6(r).Src()
	if side == vector.Destination {
		address = v.IP6(r).Dst()
	}
	return subscriber{binary.BigEndian.Uint64(address[:]) & s.masks[1][0], binary.BigEndian.Uint64(address[8:]) & s.masks[1][1], kind | kindSix}
}

func (s *subscribers) hash(who *subscriber) uint64 {
	return s.hasher.Pair(s.hasher.Pair(who.high, who.low), who.kind) | 1
}

func (s *subscribers) home(hash uint64) uint32 { return vector.Scale(hash, uint32(len(s.sets.Items))) }

// find returns a subscriber's bucket, which it may take from another.
func (s *subscribers) find(who *subscriber, hash uint64, tab *meter.Tab, now int64) meter.Account {
	home := s.home(hash)
	cells := &s.sets.Items[home]
	for {
		for way := range uint32(ways) {
			if cell := home*ways + way; cells[way].tag.Load() == hash {
				return meter.Account{Bucket: &cells[way].bucket, Line: uint8(cell), Refusals: &s.records.Items[cell].dropped}
			}
		}
		s.admit(who, hash, tab, now)
	}
}

// admit gives a subscriber a cell, unless another worker takes that first.
func (s *subscribers) admit(who *subscriber, hash uint64, tab *meter.Tab, now int64) {
	home := s.home(hash)
	cells, chosen, evicted, least := &s.sets.Items[home], uint32(0), uint64(0), meter.Span(math.MaxInt64)
	for way := range uint32(ways) {
		tab.SettleLine(uint8(home*ways+way), now) // or what this vector has drawn would not show
		tag, owed := cells[way].tag.Load(), cells[way].bucket.Debt(now)
		if tag == hash {
			return
		}
		if tag == 0 {
			owed = -1
		}
		if owed < least {
			chosen, evicted, least = way, tag, owed
		}
	}
	if cells[chosen].tag.CompareAndSwap(evicted, hash) {
		if least > 0 {
			cells[chosen].bucket.Fill()
		}
		r := &s.records.Items[home*ways+chosen]
		r.high.Store(who.high)
		r.low.Store(who.low)
		r.kind.Store(who.kind)
		r.dropped.Store(0)
	}
}

// each calls use for every subscriber, while the workers go on.
func (s *subscribers) each(use func(subscriber, *meter.Bucket, *record)) {
	s.listing.RLock()
	defer s.listing.RUnlock()
	for cell := 0; !s.freed && cell < len(s.records.Items); cell++ {
		c, r := &s.sets.Items[cell/ways][cell%ways], &s.records.Items[cell]
		if tag := c.tag.Load(); tag != 0 {
			if who := (subscriber{r.high.Load(), r.low.Load(), r.kind.Load()}); s.hash(&who) == tag { // else it is changing hands
				use(who, &c.bucket, r)
			}
		}
	}
}

func (who subscriber) prefix(bits [2]int) netip.Prefix {
	var address [16]byte
	binary.BigEndian.PutUint64(address[:], who.high)
	binary.BigEndian.PutUint64(address[8:], who.low)
	if who.kind&kindSix == 0 {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte(address[:])), bits[0])
	}
	return netip.PrefixFrom(netip.AddrFrom16(address), bits[1])
}
