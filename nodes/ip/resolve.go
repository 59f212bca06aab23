package ip

import (
	"slices"

	"weft/nodes/iface"
	"weft/vector"
)

// health says whether a path carries traffic, or why not.
type health uint8

const (
	up health = iota
	silent
	down
	unresolved
	looped
)

func (h health) String() string { return [...]string{"up", "silent", "down", "unresolved", "loop"}[h] }

// spread is the hops that packets take. If there are several, a flow's bucket says which.
type spread struct {
	hops    []Hop
	buckets *buckets
}

// outcome is what has come of a path. One that is not up still has a hop, for a route with none better.
type outcome struct {
	spread
	health health
}

// resolution is what has come of the paths of a route.
type resolution struct {
	outcome
	paths []Path
	each  []outcome
}

func only(hop Hop, h health) outcome { return outcome{spread{hops: []Hop{hop}}, h} }

// resolver turns paths into hops. Its work grows with the lists of paths, and not with the prefixes
// that have them, so every build does it all again.
type resolver struct {
	*Router
	dealer
	visited []int // by hop, the last search to reach it
	search  int

	watched, watchedBefore map[Hop]*Watch
}

func (r *Router) makeHops(previous *Router, hasher vector.Hasher) {
	longest := max(len(r.settings.routes.vias.paths), len(r.learned.routes.vias.paths))
	for _, link := range r.Links.All {
		longest = max(longest, int(link.ID)+1)
	}
	count := ownOn.number(uint32(longest))
	r.Hops, r.resolved, r.draws = make([]Hop, count), make([]*resolution, count), map[string]*buckets{}
	for kind := range LinkLocal + 1 {
		r.Hops[kind].Kind = kind
	}
	for _, link := range r.Links.All {
		r.Hops[ownOn.number(uint32(link.ID))] = Hop{Kind: Local, Interface: link.ID}
		r.Hops[OnLink(link.ID)] = Hop{Kind: Attached, Interface: link.ID}
	}
	for _, vias := range [...]*vias{&r.settings.routes.vias, &r.learned.routes.vias} {
		for index, paths := range vias.paths {
			if n := vias.series.number(uint32(index)); paths != nil {
				if r.resolved[n] = (&resolution{paths: paths}); paths[0].Kind == Lookup {
					r.Hops[n] = paths[0].Hop // now, since gateways are found through it
				}
			}
		}
	}
	s := &resolver{Router: r, dealer: dealer{hasher: hasher, links: r.Links, draws: r.draws}, visited: make([]int, count)}
	s.watched, s.watchedBefore = map[Hop]*Watch{}, map[Hop]*Watch{}
	if previous != nil {
		s.earlier = previous.draws
		for _, w := range previous.Watches {
			s.watchedBefore[w.Hop] = w
		}
	}
	r.choices = make([]choices, count)
	for n, route := range r.resolved {
		if route != nil {
			r.install(uint32(n), s.resolve(uint32(n)).spread)
		}
	}
	r.choices = append(r.choices, make([]choices, len(r.Hops)-len(r.choices))...)
	r.outs = make([]vector.Interface, len(r.Hops))
	for n, hop := range r.Hops {
		switch {
		case hop.Kind == Local || hop.Kind == Claimed:
			r.outs[n] = vector.Local
		case r.Usable(hop.Interface):
			r.outs[n] = hop.Interface
		default:
			r.outs[n] = iface.Nowhere
		}
	}
}

func (r *Router) install(n uint32, s spread) {
	if r.Hops[n] = s.hops[0]; len(s.hops) > 1 {
		r.Hops[n], r.choices[n] = Hop{Kind: Multipath}, choices{s.buckets, uint32(len(r.Hops)), uint32(len(s.hops))}
		r.Hops = append(r.Hops, s.hops...)
	}
}

func (s *resolver) resolve(n uint32) outcome {
	route := s.resolved[n]
	if route == nil {
		return s.direct(s.Hops[n])
	} else if route.each != nil {
		return route.outcome
	}
	for _, path := range route.paths {
		o := s.direct(path.Hop)
		if path.Kind == Recursive {
			o = s.recurse(n, path)
		}
		if len(route.paths) > 1 {
			s.watch(&o)
		}
		route.each = append(route.each, o)
	}
	best := slices.MinFunc(route.each, func(a, b outcome) int { return int(a.health) - int(b.health) })
	var paths []Path
	var spreads []spread
	for i, o := range route.each {
		if o.health == best.health {
			paths, spreads = append(paths, route.paths[i]), append(spreads, o.spread)
		}
	}
	if route.outcome = best; len(paths) > 1 && best.health <= silent {
		route.spread = s.deal(paths, spreads)
	}
	return route.outcome
}

func (r *Router) direct(hop Hop) outcome {
	if hop.Kind >= Attached && !r.Usable(hop.Interface) {
		return only(hop, down)
	}
	return only(hop, up)
}

// recurse resolves a path of route n by the route to its gateway.
func (s *resolver) recurse(n uint32, path Path) outcome {
	next := s.next(path)
	if s.search++; s.reaches(next, n) {
		return only(Hop{}, looped)
	}
	o := s.resolve(next)
	switch o.hops[0].Kind {
	case Attached, Gateway:
	case Blackhole, Reject, Prohibit: // as a route server asks for, by the gateway that it gives
		return only(o.hops[0], unresolved)
	default:
		return only(Hop{}, unresolved)
	}
	o.hops = slices.Clone(o.hops)
	for i, hop := range o.hops {
		if hop.Kind == Attached {
			o.hops[i].Kind, o.hops[i].Gateway = Gateway, path.Gateway
		}
	}
	return o
}

// next returns the number of the hop that leads to the gateway of a recursive path.
func (s *resolver) next(path Path) uint32 {
	if covering, _ := s.fib(path.VRF).Source.Covering(host(path.Gateway)); path.ByHost && !covering.IsSingleIP() {
		return uint32(Unreachable)
	}
	return s.findAddr(path.VRF, path.Gateway)
}

// reaches reports whether resolving one hop would come to another.
func (s *resolver) reaches(from, to uint32) bool {
	if from == to || s.resolved[from] == nil || s.visited[from] == s.search {
		return from == to
	}
	s.visited[from] = s.search
	return slices.ContainsFunc(s.resolved[from].paths, func(p Path) bool { return p.Kind == Recursive && s.reaches(s.next(p), to) })
}
