package conntrack

import (
	"encoding/binary"
)

// Lapse is what has passed since a flow was saved, in seconds.
type Lapse struct {
	Age int64
	// Stale is set if the flow may have had packets since, until Silence ago.
	Stale   bool
	Silence int64
}

// Restore makes a flow from a saved one, which has been admitted under no policy. If it was
// translated, rebind must accept its binding, and set the Owner. It returns 0 if the flow has
// expired, is there already or finds no room.
func (t *Table) Restore(s *Saved, lapse Lapse, rebind func(*Binding) bool) ID {
	life, keep := int64(s.Expires)-lapse.Age, s.has(savedLasting) && t.History
	if lapse.Stale {
		life = max(life, int64(t.Timeouts[s.traits&savedTranslated/savedTranslated][s.State])-lapse.Silence)
	}
	var addresses wide
	key, flip := t.savedKey(s, &addresses)
	if !t.place(&key, s.VRFs[flip&1], s.VRFs[^flip&1]) {
		return 0
	}
	home := t.home(key)
	if t.live == t.Limit() || !keep && (life < 0 || s.has(savedRetired)) || !s.has(savedRetired) && t.search(key, &addresses, home) != 0 {
		return 0
	}
	var bound bool
	if s.binding, bound = s.Binding(); bound && !rebind(&s.binding) {
		return 0
	}

	id := t.allocate()
	f, d := t.Flow(id), &t.details.Items[id]
	*f = Flow{key: key, flags: flags(flip), state: s.State, last: s.Last, Paths: [2]Path{s.Path, {NoInterface, NoInterface}}}
	*d = detail{first: s.First, tcp: s.tcp}
	if lapse.Stale && s.State >= SynReceived {
		d.tcp.resume()
	}
	if key.six() {
		t.wide.Items[id] = addresses
	}
	if t.restoreCounts(id, s); t.Slicing {
		t.Account(id, &s.Record)
	}
	if keep {
		f.flags |= lasting
	}
	if s.has(savedRetired) {
		f.flags |= retired
	} else {
		t.index.Add(home, uint32(id))
	}
	if bound {
		t.Bind(id, s.binding)
	}
	if s.has(savedProxied) {
		t.Splice(id, s.cookie)
	}
	f.deadline = t.tick + uint32(life)
	t.grade(id, f)
	return id
}

// savedKey keys the flow as its first packet would be.
func (t *Table) savedKey(s *Saved, addresses *wide) (key Key, flip uint8) {
	src, dst, kind := s.Src.Addr().As16(), s.Dst.Addr().As16(), kindUsed|uint16(s.Proto)
	from, to := binary.BigEndian.Uint32(src[12:]), binary.BigEndian.Uint32(dst[12:])
	if s.has(savedSix) {
		from, to, kind = uint32(t.hasher.Address(&src)), uint32(t.hasher.Address(&dst)), kind|kindSix
	}
	key, flip = makeKey(end(from, s.Src.Port()), end(to, s.Dst.Port()), kind, s.zone)
	addresses[flip&1], addresses[^flip&1] = src, dst
	if key.query() && (flip == 1) != s.has(savedFromAnswer) {
		key.lo |= kindAsker
	}
	return key, flip
}

func (t *Table) restoreCounts(id ID, s *Saved) {
	f := t.Flow(id)
	var high [2]count
	for d := range f.counts {
		f.counts[d] = count{uint32(s.Packets[d]), uint32(s.Bytes[d])}
		high[d] = count{uint32(s.Packets[d] >> 32), uint32(s.Bytes[d] >> 32)}
	}
	if high != [2]count{} {
		f.flags |= carried
		t.carries.Items[id] = high
	}
}
