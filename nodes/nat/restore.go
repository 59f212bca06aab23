package nat

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/vector"
)

// unannounced is the queuedAt of a restored block until the journal has heard of it. It keeps the
// block out of the idle queue, so that it is not returned before that.
const unannounced = -1

// Rebind implements [track.Rebinder].
func (t *translator) Rebind(b *conntrack.Binding) bool {
	if b.Owner == hostOwner {
		return t.rebindHost(b)
	}
	static := t.staticInside(b.Outside, b.Proto)
	ok := !t.atSessionLimit() && (b.Owner == 0 && static != 0 && static == b.Inside || b.Owner != 0 && static == 0 && t.remap(b))
	if ok {
		t.countSessions(1)
	}
	return ok
}

// remap adds a saved flow to its dynamic mapping, which the first of them makes.
func (t *translator) remap(b *conntrack.Binding) bool {
	e, s, inside := t.find(b.Outside.Address()), spaceOf(b.Proto), b.Inside.Host()
	if e == nil || !e.dynamic || s == spaces || b.Outside.Port() < firstPort || inside == 0 || e.spokenFor(b.Outside.Port(), s) {
		return false
	}
	owner := t.findSubscriber(inside, func(slot uint16) bool { return slot == e.slot })
	if owner == 0 && e.ports.blockSize == 0 {
		owner = t.readmit(inside, e.slot)
	}
	if owner == 0 {
		return false
	}
	defer t.dismissIfIdle(owner)
	id, found := newMappingID(e.slot, s, b.Outside.Port()), t.findMapping(b.Inside, s, e.slot)
	if found != id && (found != 0 || !t.retakePort(owner, id, b)) {
		return false
	}
	_, ok := t.addFlow(b, owner, id)
	return ok
}

// retakePort is [translator.newMapping] for a given port.
func (t *translator) retakePort(owner uint32, id mappingID, b *conntrack.Binding) bool {
	sub, s, port := t.subscriber(owner), id.space(), int(id.port())
	a, n := t.slots[sub.slot].address, uint16(0)
	if a.blockSize > 0 {
		if n = uint16((port-firstPort)/a.blockSize + 1); !t.owns(owner, n) {
			return false
		}
	}
	if int(sub.ports[s]) >= t.portQuota || int(sub.flows) >= t.flowQuota || claim(a.taken[s][:], nil, port, port+1, 0, ^uint64(0)) < 0 {
		return false
	}
	if sub.ports[s]++; n != 0 {
		a.blocks[n-1].used[s]++
	}
	t.byEnd.Add(t.byEnd.Home(t.hash(b.Inside, s)), uint32(id))
	return true
}

// readmit makes a subscriber on a given slot, or returns 0.
func (t *translator) readmit(inside vector.Endpoint, slot uint16) uint32 {
	id := t.all.Take()
	if id != 0 {
		*t.subscriber(id) = subscriber{inside: inside, slot: slot}
		t.slots[slot].subscribers.Add(1)
		t.byAddress.Add(t.byAddress.Home(t.subscriberHash(inside)), id)
	}
	return id
}

func (a *address) hasBlock(n uint16) bool { return a.blocksTaken[(n-1)/64].Load()>>((n-1)%64)&1 != 0 }

// owns goes by the subscriber's list, since a block's owner may be a number on another worker.
func (t *translator) owns(owner uint32, wanted uint16) bool {
	sub := t.subscriber(owner)
	n := sub.newest
	for n != 0 && n != wanted {
		n = t.slots[sub.slot].blocks[n-1].next
	}
	return n != 0
}

// restoreBlock gives a subscriber a block that is free, or is its own already.
func (t *translator) restoreBlock(owner uint32, saved savedBlock) {
	sub := t.subscriber(owner)
	a := t.slots[sub.slot].address
	k := &a.blocks[saved.n-1]
	if claim(a.blocksTaken[:], nil, int(saved.n-1), int(saved.n), 0, ^uint64(0)) >= 0 {
		*k = block{owner: owner, next: sub.newest, queuedAt: unannounced}
		sub.newest, sub.blocks = saved.n, sub.blocks+1
	}
	k.since, k.lastUsed = saved.since, saved.lastUsed
	t.announcing = max(t.announcing, owner)
}

// dropIdleBlocks undoes the restoring of those of a subscriber's blocks that have no mappings.
func (t *translator) dropIdleBlocks(owner uint32) {
	sub := t.subscriber(owner)
	a := t.slots[sub.slot].address
	for link := &sub.newest; *link != 0; {
		if k := &a.blocks[*link-1]; k.used != [spaces]uint16{} {
			link = &k.next
		} else {
			unclaim(a.blocksTaken[:], int(*link-1))
			*link, sub.blocks = k.next, sub.blocks-1
		}
	}
	t.dismissIfIdle(owner)
}

// announce tells the journal of some restored blocks, and lets them be returned from then on.
func (t *translator) announce(b *dataplane.Batch) {
	const perRound = 64
	for left := perRound; left > 0 && t.announcing > 0; left, t.announcing = left-1, t.announcing-1 {
		sub := t.subscriber(t.announcing)
		for n := sub.newest; n != 0; n = t.slots[sub.slot].blocks[n-1].next {
			if id := blockID(sub.slot)<<16 | blockID(n); t.block(id).queuedAt == unannounced {
				line := t.record(t.slots[sub.slot].address, n, sub)
				if line.Restored = b.Now; !t.journal.Push(t.worker, line) {
					return
				}
				t.queueIdle(id)
			}
		}
	}
	if t.announcing > 0 {
		b.StayAwake()
	}
}
