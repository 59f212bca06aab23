package nat

import (
	"cmp"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// hairpinHop is the hop of no other packet that is being forwarded.
const hairpinHop = uint32(ip.Claimed)

// hairpinned is the time of the last vector that had a hairpin. It fills a cache line.
type hairpinned struct {
	at int64
	_  [56]byte
}

func (g *gateway) hairpinSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "nat44-hairpin",
		Help:  "Has packets from inside for a mapped outside endpoint judged as leaving by the outside.",
		Edges: []dataplane.Target{dataplane.Along(ip.V4.Delivered(), ip.RankHairpin)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				// Of the router's own packets, only its answers to those that have come this way.
				own := b.In[r] == vector.Local && (b.Proto[r] == vector.ProtoTCP || isError(b, r))
				// In another VRF, the same address may be the router's on an inside interface.
				hop := g.router.Hops[b.Hop[r]]
				if (own || *g.boundary.At(b.In[r]) == track.Inside) && (hop.Kind == ip.Claimed || *g.outerVRF.At(hop.Interface)) {
					g.turnBack(b, r)
				}
			}
		}),
	}
}

func (g *gateway) leakedHairpinSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "nat44-hairpin-leaked",
		Help:  "Does as nat44-hairpin for inside VRFs, whose routes lead the outside addresses to an uplink.",
		Edges: []dataplane.Target{dataplane.Along(ip.V4.Forwarded(), ip.RankHairpin)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				if *g.boundary.At(b.In[r]) == track.Inside && *g.boundary.At(b.Out[r]) == track.Outside {
					g.turnBack(b, r)
				}
			}
		}),
	}
}

// turnBack makes a hairpin of row r, if it is for the outside endpoint of an inside host.
func (g *gateway) turnBack(b *dataplane.Batch, r dataplane.Row) {
	e := g.find(b.IP4(r).Address(vector.Destination))
	if e == nil || g.hairpin == anyUplink {
		return
	}
	inside, id := e.locate(b, r)
	if id != 0 {
		inside = g.insideOf(id)
	}
	if inside != 0 && inside.Host() != e.own {
		b.Out[r], b.Hop[r], g.hairpins[b.Worker()].at = cmp.Or(e.uplink, g.hairpin), hairpinHop, b.Now
	}
}
