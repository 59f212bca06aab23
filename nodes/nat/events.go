package nat

import (
	"net/netip"

	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/nat/journal"
	"weft/nodes/track"
	"weft/vector"
)

// reportBlock tells subscribers what the journal has been told.
func (t *translator) reportBlock(r journal.Record) {
	if !t.tracker.Wants(track.BlockAllocated | track.BlockReleased) {
		return
	}
	e, kind := t.tracker.Blank(), track.BlockAllocated
	e.Src, e.VRFs = netip.AddrPortFrom(vector.Addr4(r.Subscriber), 0), [2]vector.VRF{r.Table, r.Table}
	e.Outside, e.LastPort = vector.NewEndpoint(r.Address, r.First), r.Last
	if e.Path, e.Time, e.First = t.binding, r.Start, r.Start; r.End != 0 {
		kind, e.Path, e.Time = track.BlockReleased, conntrack.Path{In: iface.Nowhere, Out: iface.Nowhere}, r.End
	}
	e.Last = e.Time
	t.tracker.Send(kind, max(e.Time, t.tracker.Table.Now()))
}

// reportShortage says what was lacking for row r, if anything was.
func (t *translator) reportShortage(b *dataplane.Batch, r dataplane.Row, binding *conntrack.Binding, why ip.Refusal) {
	switch {
	case why == ip.OverQuota:
		t.report(b, r, track.OverQuota, 0, t.quotaMet(binding))
	case binding.Inbound || binding.Outside != 0 || why == ip.UnknownProtocol: // it has no place, whatever the room
	default:
		kind, address := track.AddressesExhausted, uint32(0)
		if owner := t.findSubscriber(binding.Inside.Host(), func(slot uint16) bool { return t.slots[slot].serves(b.Out[r]) }); owner != 0 {
			kind, address = track.PortsExhausted, t.slots[t.subscriber(owner).slot].number
		}
		t.report(b, r, kind, address, 0)
	}
}

func (t *translator) quotaMet(b *conntrack.Binding) int {
	for id := range t.byAddress.Candidates(t.byAddress.Home(t.subscriberHash(b.Inside))) {
		if sub := t.subscriber(id); sub.inside == b.Inside.Host() && int(sub.flows) >= t.flowQuota {
			return t.flowQuota
		}
	}
	return t.portQuota
}

func (t *translator) report(b *dataplane.Batch, r dataplane.Row, kind track.Kind, address uint32, limit int) {
	if t.tracker.Wants(kind) {
		e := t.tracker.About(b, r)
		_, e.Inbound = b.Redirected(r)
		e.Outside, e.Limit = vector.NewEndpoint(address, 0), uint32(limit)
		t.tracker.Send(kind, b.Now)
	}
}
