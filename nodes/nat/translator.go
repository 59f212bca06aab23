package nat

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// translator is one worker's part of the NAT. It implements [track.Translator].
type translator struct {
	*pool
	tracker *track.Tracker
	worker  int
	mappings
	subscribers
	idle     idleBlocks
	sessions int64
	binding  conntrack.Path // of the flow in hand

	reviewing   bool // flows are being checked against a new pool
	reviewed    conntrack.ID
	takingsSeen uint32

	saved      savedBlocks
	announcing uint32 // subscribers up to this one may have restored blocks that the journal has not heard of
}

// Release implements [dataplane.State].
func (t *translator) Release() { t.free() }

// Bind implements [track.Translator].
func (t *translator) Bind(b *dataplane.Batch, r dataplane.Row, id conntrack.ID) (why ip.Refusal, ok bool) {
	binding := conntrack.Binding{Proto: b.Proto[r]}
	outside, inbound := b.Redirected(r)
	switch {
	case b.Flags[r]&vector.Six != 0:
		return 0, true
	case b.In[r] == vector.Local:
		return t.bindHost(b, r, id)
	case !inbound && !t.boundary.Leaves(conntrack.Path{In: b.In[r], Out: b.Out[r]}):
		return 0, true
	case inbound && b.Out[r] == vector.Local && t.tracker.Endpoint(r, vector.Destination).Address() == outside.Address():
		// It is for a port that a flow of the host's has: its own, or one that only that flow may use.
		return ip.NoTranslation, t.tracker.Endpoint(r, vector.Destination).Port() == outside.Port()
	}
	if t.atSessionLimit() && !t.tracker.Table.Evict(true) {
		t.report(b, r, track.SessionLimit, 0, t.settings.sessions)
		return ip.NoTranslation, false
	}
	if inbound {
		binding.Inside, binding.Outside, binding.Inbound = t.tracker.Endpoint(r, vector.Destination), outside, true
		why, ok = t.bindInbound(&binding)
	} else {
		binding.Inside, t.binding = t.tracker.Endpoint(r, vector.Source), conntrack.Path{In: b.In[r], Out: b.Out[r]}
		why, ok = t.bindOutbound(&binding, b.Out[r], b.Time[r])
		t.tracker.Outside[r] = binding.Outside
	}
	if ok {
		t.tracker.Table.Bind(id, binding)
		t.countSessions(1)
	} else if t.tracker.Wants(track.NATEvents) {
		t.reportShortage(b, r, &binding, why)
	}
	return why, ok
}

func (t *translator) bindInbound(b *conntrack.Binding) (why ip.Refusal, ok bool) {
	if t.staticInside(b.Outside, b.Proto) == b.Inside {
		return 0, true
	}
	// The mapping that let it in may have gone since.
	if e := t.find(b.Outside.Address()); e != nil && e.dynamic && spaceOf(b.Proto) < spaces {
		wanted := newMappingID(e.slot, spaceOf(b.Proto), b.Outside.Port())
		if owner := t.findSubscriber(b.Inside.Host(), func(slot uint16) bool { return slot == e.slot }); owner != 0 {
			if t.findMapping(b.Inside, wanted.space(), e.slot) == wanted {
				return t.addFlow(b, owner, wanted)
			}
		}
	}
	return ip.NoTranslation, false
}

func (t *translator) bindOutbound(b *conntrack.Binding, out vector.Interface, now int64) (why ip.Refusal, ok bool) {
	if len(t.fromLocal) > 0 {
		if b.Outside = t.staticOutside(b.Inside, b.Proto, out); b.Outside != 0 {
			// A host with an address of its own cannot use a port of it that is forwarded elsewhere.
			return ip.NoTranslation, t.staticInside(b.Outside, b.Proto) == b.Inside
		}
	}
	if spaceOf(b.Proto) == spaces {
		return ip.UnknownProtocol, false
	}
	// A subscriber keeps its one outside address even when that has no port left (RFC 7857 §4).
	if owner := t.findSubscriber(b.Inside.Host(), func(slot uint16) bool { return t.slots[slot].serves(out) }); owner != 0 {
		return t.mapFor(b, owner, now)
	}
	return t.enrol(b, *t.choices.At(out), now)
}

// mapFor gives an inside endpoint the port that it has for other flows (RFC 4787 REQ-1), or a new one.
func (t *translator) mapFor(b *conntrack.Binding, owner uint32, now int64) (why ip.Refusal, ok bool) {
	sub, s := t.subscriber(owner), spaceOf(b.Proto)
	id := t.findMapping(b.Inside, s, sub.slot)
	if id == 0 && int(sub.flows) < t.flowQuota {
		if id, why = t.newMapping(b.Inside, s, owner, now); id == 0 {
			return why, false
		}
	}
	return t.addFlow(b, owner, id)
}

func (t *translator) addFlow(b *conntrack.Binding, owner uint32, id mappingID) (why ip.Refusal, ok bool) {
	sub := t.subscriber(owner)
	a := t.slots[sub.slot].address
	if int(sub.flows) >= t.flowQuota {
		return ip.OverQuota, false
	}
	flows := a.flows(id.space(), id.port())
	if flows == maxMappingFlows {
		return ip.NoTranslation, false
	}
	a.setFlows(id.space(), id.port(), b.Inside, flows+1)
	sub.flows++
	b.Outside, b.Owner = vector.NewEndpoint(a.number, id.port()), owner
	return 0, true
}

// Unbound implements [track.Translator].
func (t *translator) Unbound(b conntrack.Binding, second int64) {
	if b.Owner >= hostOwner {
		t.unbindHost(b)
		return
	} else if t.countSessions(-1); b.Owner == 0 {
		return
	}
	sub := t.subscriber(b.Owner)
	id := newMappingID(sub.slot, spaceOf(b.Proto), b.Outside.Port())
	a := t.slots[sub.slot].address
	sub.flows--
	if flows := a.flows(id.space(), id.port()); flows > 1 {
		a.setFlows(id.space(), id.port(), b.Inside, flows-1)
	} else {
		t.deleteMapping(b.Inside, id, sub, second)
	}
	t.dismissIfIdle(b.Owner)
}

// Holds implements [track.Translator].
func (t *translator) Holds(id conntrack.ID, path conntrack.Path) bool {
	b, translated := t.tracker.Table.Binding(id)
	switch {
	case !translated:
		return !t.boundary.Leaves(path) || t.tracker.Table.Tuple(id).Src.Addr().Is6()
	case !t.current(b):
		return false
	case b.Inbound || b.Owner >= hostOwner:
		return true
	}
	uplink := t.find(b.Outside.Address()).uplink
	return t.boundary.Leaves(path) && (uplink == anyUplink || uplink == path.Out)
}

// current reports whether the pool still has a flow's outside endpoint for it.
func (t *translator) current(b conntrack.Binding) bool {
	switch {
	case !t.hasVRF(b.Inside.VRF()):
		return false
	case b.Owner == 0:
		return t.staticInside(b.Outside, b.Proto) == b.Inside
	case b.Owner >= hostOwner:
		e := t.slots[b.Owner-hostOwner].external
		return e != nil && e.leavesToHost(&b)
	}
	e := t.slots[t.subscriber(b.Owner).slot].external
	return e != nil && !e.spokenFor(b.Outside.Port(), spaceOf(b.Proto))
}

// Static implements [track.Translator].
func (t *translator) Static(outside vector.Endpoint, proto uint8) bool {
	return t.staticInside(outside, proto) != 0
}

func (t *translator) countSessions(change int64) {
	if t.sessions += change; t.settings.sessions > 0 {
		t.pool.sessions[t.worker].Store(t.sessions)
	}
}

func (t *translator) atSessionLimit() bool {
	if t.settings.sessions == 0 {
		return false
	}
	var all int64
	for i := range t.pool.sessions {
		all += t.pool.sessions[i].Load()
	}
	return all >= int64(t.settings.sessions)
}

// tick returns idle blocks, and ends the flows that a change of the pool, or the host, has left without their endpoint.
func (t *translator) tick(b *dataplane.Batch) {
	const entriesPerRound = 256
	if takings := t.takings.Load(); takings != t.takingsSeen && !t.reviewing {
		t.takingsSeen, t.reviewing = takings, true
	}
	if t.reviewing {
		t.reviewed = t.tracker.Table.Review(t.reviewed, entriesPerRound, t.current)
		t.reviewing = t.reviewed != 0
		b.StayAwake()
	}
	t.announce(b)
	t.returnBlocks(b)
}
