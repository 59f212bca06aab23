package nat

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// A flow that the host starts from an address of the pool has a mapping to itself, which keeps its
// port from inside hosts. If that port is in use it gets another. Such a mapping has one flow and no
// subscriber, so any worker can make it, and it counts towards no quota or limit.

// hostOwner is, with the slot added, the Owner of such a flow.
const hostOwner = conntrack.HostOwner

// bindHost is [translator.Bind] for a packet of the router's own.
func (t *translator) bindHost(b *dataplane.Batch, r dataplane.Row, id conntrack.ID) (why ip.Refusal, ok bool) {
	own, s := t.tracker.Endpoint(r, vector.Source), spaceOf(b.Proto[r])
	e, port := t.find(own.Address()), int(own.Port())
	if e == nil || e.served == nil || own.Host() != e.own || s == spaces || b.Out[r] == vector.Local {
		return 0, true
	}
	holder := e.ports.mapping(s, own.Port()).inside()
	switch forwarded := e.static(own.Port(), b.Proto[r]) != 0; {
	case !forwarded && (port < firstPort || hasPort(e.bars(s), own.Port())) && (holder == 0 || holder == own):
		return 0, true // no mapping can take it
	case forwarded || claim(e.ports.taken[s][:], nil, port, port+1, 0, ^uint64(0)) < 0:
		if port = e.ports.claimPort(s, e.bars(s), firstPort, ports, t.hash(own, s)<<24, own.Port()); port < 0 {
			return ip.NoTranslation, false
		}
	}
	binding := conntrack.Binding{Inside: own, Outside: vector.NewEndpoint(e.number, uint16(port)), Proto: b.Proto[r]}
	e.mapHost(&binding)
	t.tracker.Outside[r] = binding.Outside
	t.tracker.Table.Bind(id, binding)
	return 0, true
}

// mapHost fills in a port that has been claimed.
func (e *externalAddress) mapHost(b *conntrack.Binding) {
	e.ports.setFlows(spaceOf(b.Proto), b.Outside.Port(), b.Inside, 1)
	e.ports.hostFlows.Add(1)
	b.Owner = hostOwner + uint32(e.slot)
}

func (t *translator) rebindHost(b *conntrack.Binding) bool {
	e, s, port := t.find(b.Outside.Address()), spaceOf(b.Proto), int(b.Outside.Port())
	if e == nil || e.served == nil || s == spaces || port < firstPort || !e.leavesToHost(b) || claim(e.ports.taken[s][:], nil, port, port+1, 0, ^uint64(0)) < 0 {
		return false
	}
	e.mapHost(b)
	return true
}

// leavesToHost reports whether a flow of the host's may have its outside port.
func (e *externalAddress) leavesToHost(b *conntrack.Binding) bool {
	if b.Inside.Port() == b.Outside.Port() {
		return e.static(b.Outside.Port(), b.Proto) == 0
	}
	return !e.spokenFor(b.Outside.Port(), spaceOf(b.Proto))
}

func (t *translator) unbindHost(b conntrack.Binding) {
	a := t.slots[b.Owner-hostOwner].address
	a.release(spaceOf(b.Proto), b.Outside.Port())
	a.hostFlows.Add(-1)
}
