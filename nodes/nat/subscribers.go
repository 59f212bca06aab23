package nat

import (
	"errors"

	"weft/conntrack"
	"weft/nodes/ip"
	"weft/vector"
	"weft/vector/index"
)

// maxSubscribers is the most inside hosts that can have ports on one worker.
const maxSubscribers = 1 << 20

// subscriber is an inside host, paired with one outside address (RFC 4787 REQ-2).
type subscriber struct {
	inside vector.Endpoint // its address and VRF; 0 in a free entry
	flows  uint32
	ports  [spaces]uint16
	slot   uint16
	blocks uint16 // how many it has
	newest uint16 // the first of them, from 1
}

type subscribers struct {
	all       vector.Slab[subscriber]
	byAddress index.Index
}

func (s *subscribers) reserve() error {
	var errs [2]error
	s.all, errs[0] = vector.NewSlab[subscriber](maxSubscribers)
	s.byAddress, errs[1] = index.New(maxSubscribers, vector.Dense)
	return errors.Join(errs[:]...)
}

func (s *subscribers) free() {
	s.all.Free()
	s.byAddress.Free()
}

func (s *subscribers) subscriber(id uint32) *subscriber { return s.all.At(id) }

func (t *translator) subscriberHash(inside vector.Endpoint) uint64 {
	return t.hasher.Pair(uint64(inside>>16), uint64(spaces))
}

// findSubscriber returns 0 if the host has none with a wanted slot. It has one for each uplink that
// it uses, and may have another on an address that has left the pool.
func (t *translator) findSubscriber(inside vector.Endpoint, wanted func(slot uint16) bool) uint32 {
	for id := range t.byAddress.Candidates(t.byAddress.Home(t.subscriberHash(inside))) {
		if sub := t.subscriber(id); sub.inside == inside && wanted(sub.slot) {
			return id
		}
	}
	return 0
}

// enrol makes a subscriber on one of the slots, with its first mapping. Of a few that its hash
// picks it takes the least shared, so that each subscriber finds room to grow.
func (t *translator) enrol(b *conntrack.Binding, slots []uint16, now int64) (why ip.Refusal, ok bool) {
	const compared, tried = 4, 256
	if len(slots) == 0 || t.all.Room() == 0 {
		return ip.NoTranslation, false
	}
	hash := t.subscriberHash(b.Inside)
	first := int(vector.Scale(hash<<24, uint32(len(slots))))
	load := func(i int) int32 { return t.slots[slots[i%len(slots)]].subscribers.Load() }
	best := first
	for i := first + 1; i < first+compared; i++ {
		if load(i) < load(best) {
			best = i
		}
	}
	id := t.all.Take()
	for i := range min(len(slots), tried) {
		slot := slots[(best+i)%len(slots)]
		*t.subscriber(id) = subscriber{inside: b.Inside.Host(), slot: slot}
		if why, ok = t.mapFor(b, id, now); ok || t.subscriber(id).blocks > 0 {
			t.slots[slot].subscribers.Add(1)
			t.byAddress.Add(t.byAddress.Home(hash), id)
			return why, ok
		}
	}
	t.subscriber(id).inside = 0
	t.all.Put(id)
	return why, false
}

func (t *translator) dismissIfIdle(id uint32) {
	if sub := t.subscriber(id); sub.flows == 0 && sub.blocks == 0 {
		t.byAddress.Delete(t.byAddress.Home(t.subscriberHash(sub.inside)), id)
		t.slots[sub.slot].subscribers.Add(-1)
		sub.inside = 0
		t.all.Put(id)
	}
}
