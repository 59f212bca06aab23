package track

import (
	"slices"

	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// A flow's key has the VRF of each end: for the source that of the interface that a packet comes in
// by, and for the destination that of the one it will leave by. So a flow that a leaked route takes
// into another VRF has one key both ways. Across a NAT both ends count as in the inside's VRF, whichever
// uplink is used.

// place is where an end of a flow lies.
type place struct {
	vrf   vector.VRF
	realm Realm
	sort  placeSort
}

type placeSort uint8

const (
	onInterface placeSort = iota
	noInterface           // it is in whichever VRF it was looked up in
	byFlow                // the route's paths lead to different places
)

// places is shared by all workers. There is none without VRFs.
type places struct {
	router      *ip.Router
	byInterface vector.PerInterface[place]
	byHop       []place
}

func newPlaces(router *ip.Router, boundary *Boundary) *places {
	p := &places{router: router, byHop: make([]place, len(router.Hops))}
	p.byInterface.At(vector.Local).sort = noInterface
	for _, link := range router.Links.All {
		if p.byInterface.At(link.ID).vrf = router.VRF(link.ID); boundary != nil {
			p.byInterface.At(link.ID).realm = *boundary.At(link.ID)
		}
	}
	for n := range p.byHop {
		hops := router.Choices(uint32(n))
		p.byHop[n] = p.of(hops[0])
		if slices.ContainsFunc(hops, func(h ip.Hop) bool { return p.of(h) != p.byHop[n] }) {
			p.byHop[n].sort = byFlow
		}
	}
	return p
}

func (p *places) of(h ip.Hop) place { return *p.byInterface.At(h.Interface) }

// placer finds the ends of one worker's rows.
type placer struct {
	*places
	finders [2]*ip.Finder
	rows    [2][vector.Size]dataplane.Row // by IP version
	hops    [vector.Size]uint32
	ends    conntrack.Ends
}

func (p *places) newPlacer() *placer {
	if p == nil {
		return nil
	}
	return &placer{places: p, finders: [2]*ip.Finder{p.router.NewFinder(ip.V4, vector.Destination), p.router.NewFinder(ip.V6, vector.Destination)}}
}

func (p *placer) find(b *dataplane.Batch, rows []dataplane.Row, zone conntrack.Zone) *conntrack.Ends {
	if zone == Monitored {
		p.ends = conntrack.Ends{b.VRF, b.VRF}
		return &p.ends
	}
	var counts [2]int
	for _, r := range rows {
		six := b.Flags[r] & vector.Six
		p.rows[six][uint8(counts[six])], counts[six] = r, counts[six]+1
	}
	for six, count := range counts {
		if count > 0 {
			p.finders[six].Find(b, p.rows[six][:count], &p.hops)
		}
	}
	for _, r := range rows {
		from, to := *p.byInterface.At(b.In[r]), p.byHop[p.hops[r]]
		if from.sort != onInterface {
			from = p.ownSource(b, r)
		}
		if to.sort != onInterface {
			to = p.destination(b, r, to)
		}
		if from.realm == Inside && to.realm == Outside {
			to = from
		} else if from.realm == Outside && to.realm == Inside {
			from = to
		}
		p.ends[vector.Source][r], p.ends[vector.Destination][r] = from.vrf, to.vrf
	}
	return &p.ends
}

func (p *placer) destination(b *dataplane.Batch, r dataplane.Row, found place) place {
	if found.sort == byFlow {
		_, dst := b.Addresses(r)
		hop, _ := p.router.Way(b.VRF[r], dst).Pick(p.router.Flows.Row(b, r))
		found = p.byHop[hop]
	}
	return found.orIn(b.VRF[r])
}

// ownSource places the far end of the flow of a packet that the router has made, perhaps in another's name.
func (p *placer) ownSource(b *dataplane.Batch, r dataplane.Row) place {
	src, _ := flowAddresses(b, r)
	return p.of(p.router.Route(b.VRF[r], addrOf(src))).orIn(b.VRF[r])
}

func (p place) orIn(vrf vector.VRF) place {
	if p.sort == noInterface {
		return place{vrf: vrf}
	}
	return p
}
