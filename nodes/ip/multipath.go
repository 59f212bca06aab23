package ip

import (
	"hash/fnv"
	"math"
	"net/netip"

	"weft/nodes/iface"
	"weft/vector"
)

// buckets gives the choice of a flow by the top bits of its hash.
type buckets [1 << bucketBits]uint16

const bucketBits = 12

// choices is the hops of a [Multipath] one, which stand together in [Router.Hops].
type choices struct {
	buckets      *buckets // nil for any other kind
	first, count uint32
}

func (c *choices) pick(hash uint32) uint32 { return c.first + uint32(c.buckets[hash>>(32-bucketBits)]) }

// Choices returns the hops that a number stands for: one, unless it is [Multipath].
func (r *Router) Choices(n uint32) []Hop {
	if c := &r.choices[n]; c.buckets != nil {
		return r.Hops[c.first : c.first+c.count]
	}
	return r.Hops[n : n+1]
}

// Way is the route to one address, found once for a node that sends many packets there. It holds for
// as long as its router does.
type Way struct {
	router *Router
	hop    uint32
}

// Way returns the way to an address that is not link-local.
func (r *Router) Way(vrf vector.VRF, dst netip.Addr) Way { return Way{r, r.findAddr(vrf, dst)} }

// Hops returns all that [Way.Pick] can choose.
func (w Way) Hops() []Hop { return w.router.Choices(w.hop) }

// Pick returns what the lookup would put in the Hop and Out columns of a flow, by the top bits of its
// hash. Out is [vector.Local] for the router's own address, and iface.Nowhere if there is no way out.
func (w Way) Pick(hash uint32) (hop uint32, out vector.Interface) {
	if hop = w.hop; w.router.choices[hop].buckets != nil {
		hop = w.router.choices[hop].pick(hash)
	}
	return hop, w.router.outs[hop]
}

// dealer shares buckets among paths by weighted rendezvous hashing. Each path draws a time for each
// bucket, and the earliest wins. No draw depends on another path, so when one goes, only its buckets
// move, and when it returns it gets the same ones back.
type dealer struct {
	hasher         vector.Hasher
	links          *iface.Links
	draws, earlier map[string]*buckets // by the paths, in this build and the last
}

// deal returns the spread of a route, from its working paths and theirs.
func (d *dealer) deal(paths []Path, spreads []spread) spread {
	key := string(appendKey(nil, paths))
	if d.draws[key] == nil {
		if d.draws[key] = d.earlier[key]; d.draws[key] == nil {
			d.draws[key] = d.draw(paths)
		}
	}
	all := spread{buckets: d.draws[key]}
	for _, s := range spreads {
		all.hops = append(all.hops, s.hops...)
	}
	if len(all.hops) > len(spreads) {
		return flatten(all.buckets, spreads)
	}
	return all
}

func (d *dealer) draw(paths []Path) *buckets {
	winners := new(buckets)
	var earliest [len(winners)]float64
	for i, p := range paths {
		identity := d.identify(p)
		for bucket := range winners {
			uniform := (float64(d.hasher.Pair(identity, uint64(bucket))>>12) + 0.5) / (1 << 52)
			if time := -math.Log(uniform) / float64(p.Weight); i == 0 || time < earliest[bucket] {
				winners[bucket], earliest[bucket] = uint16(i), time
			}
		}
	}
	return winners
}

// identify goes by the name of a path's interface, since its number may be another after a restart.
func (d *dealer) identify(p Path) uint64 {
	gateway, name := p.Gateway.As16(), fnv.New64a()
	if p.Interface != vector.Local {
		_, _ = name.Write([]byte((*d.links.ByID.At(p.Interface)).Name)) // a hash does not fail
	}
	return d.hasher.Pair(d.hasher.Address(&gateway), name.Sum64()^uint64(p.VRF))
}

// flatten makes one choice of two: that of a path, and then that among the ways to its gateway.
func flatten(winners *buckets, spreads []spread) spread {
	all, places := spread{buckets: new(buckets)}, map[Hop]uint16{}
	for bucket, winner := range winners {
		s := spreads[winner]
		hop := s.hops[0]
		if len(s.hops) > 1 { // by another bucket, since a path may have drawn at both levels
			hop = s.hops[s.buckets[(bucket+1)%len(winners)]]
		}
		if _, known := places[hop]; !known {
			places[hop], all.hops = uint16(len(all.hops)), append(all.hops, hop)
		}
		all.buckets[bucket] = places[hop]
	}
	return all
}
