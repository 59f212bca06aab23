package neighbor

import (
	"encoding/binary"
	"net/netip"
	"sync/atomic"

	"weft/vector"
)

// key names a neighbour. Its link is an [iface.Link.Epoch], so that nothing learned outlives a
// link's going down.
type key struct {
	high, low uint64
	link      uint32
}

func keyOf(link uint32, addr netip.Addr) key {
	bytes := addr.As16()
	return key{binary.LittleEndian.Uint64(bytes[:]), binary.LittleEndian.Uint64(bytes[8:]), link}
}

// slot is read by every worker without a lock, and written by one.
type slot struct {
	writes    atomic.Uint32 // odd while the key is being replaced
	link      atomic.Uint32 // 0 if the slot is free
	high, low atomic.Uint64
	mac       atomic.Uint64 // 0 until it is known
	used      atomic.Bool   // traffic has gone to it
}

func (s *slot) holds(k key) bool {
	return s.low.Load() == k.low && s.high.Load() == k.high && s.link.Load() == k.link
}

func (s *slot) assign(k key) {
	s.writes.Add(1)
	s.mac.Store(0)
	s.used.Store(false)
	s.high.Store(k.high)
	s.low.Store(k.low)
	s.link.Store(k.link)
	s.writes.Add(1)
}

// table is a hash table in which a key lies within a window of slots from its home.
type table struct {
	hasher vector.Hasher
	slots  []slot // a power of two of them
	window int
}

// at returns the number of the i-th slot from a home.
func (t *table) at(home, i int) int { return (home + i) & (len(t.slots) - 1) }

func (t *table) home(k key) int { return int(t.hasher.Pair(k.high+uint64(k.link), k.low) >> 32) }

// find returns the number of the key's slot and the MAC in it, or -1.
func (t *table) find(k key) (index int, mac uint64) {
	home := t.home(k)
	for i := range t.window {
		s := &t.slots[t.at(home, i)]
		if writes := s.writes.Load(); writes%2 == 0 && s.holds(k) {
			if mac := s.mac.Load(); s.writes.Load() == writes {
				return t.at(home, i), mac
			}
		}
	}
	return -1, 0
}

// add puts a key into a table that has room, and that nobody reads yet.
func (t *table) add(k key, mac vector.MAC) {
	home, i := t.home(k), 0
	for t.slots[t.at(home, i)].link.Load() != 0 {
		i++
	}
	t.slots[t.at(home, i)].assign(k)
	t.slots[t.at(home, i)].mac.Store(mac.Word())
	t.window = max(t.window, i+1)
}
