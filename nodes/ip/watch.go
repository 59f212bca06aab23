package ip

import "sync/atomic"

// Watch is a gateway that a route could do without. It lasts from build to build while that is so.
type Watch struct {
	Hop
	// Silent says that it does not answer. The next build then leaves its paths out.
	Silent atomic.Bool
	// Misses is for whoever sets that.
	Misses int
}

// watch notes that an outcome is one of a route's several, and marks it if its gateway is silent.
func (s *resolver) watch(o *outcome) {
	hop := o.hops[0]
	if o.health != up || len(o.hops) > 1 || hop.Kind != Gateway {
		return
	}
	w := s.watched[hop]
	if w == nil {
		if w = s.watchedBefore[hop]; w == nil {
			w = &Watch{Hop: hop}
		}
		s.watched[hop], s.Watches = w, append(s.Watches, w)
	}
	if w.Silent.Load() {
		o.health = silent
	}
}

// copyHealth returns a router that has only what this one knows of its gateways.
func (r *Router) copyHealth() *Router {
	copied := &Router{draws: r.draws}
	for _, w := range r.Watches {
		twin := &Watch{Hop: w.Hop}
		twin.Silent.Store(w.Silent.Load())
		copied.Watches = append(copied.Watches, twin)
	}
	return copied
}
