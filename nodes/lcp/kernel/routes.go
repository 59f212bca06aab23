package kernel

import (
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// Key is a prefix in a table. It has no pointer for the collector to follow.
type Key struct {
	addr  [16]byte
	Table uint32
	bits  uint16
	six   uint16 // as wide as bits, since a key with padding is slower to hash
}

// KeyOf returns the key of a prefix in a table.
func KeyOf(table uint32, p netip.Prefix) Key {
	k := Key{Table: table, bits: uint16(p.Bits())}
	if copy(k.addr[:], p.Addr().AsSlice()); p.Addr().Is6() {
		k.six = 1
	}
	return k
}

// Prefix returns the prefix.
func (k Key) Prefix() netip.Prefix {
	if k.six == 0 {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte(k.addr[:])), int(k.bits))
	}
	return netip.PrefixFrom(netip.AddrFrom16(k.addr), int(k.bits))
}

// Route is one of a prefix's routes.
type Route struct {
	*Via
	metric uint32
}

func (r Route) equal(other Route) bool {
	return r.metric == other.metric && r.identity == other.identity
}

// Routes returns those of a prefix, the best first.
func (s *State) Routes(k Key) []Route { return s.routes[k] }

// All yields every prefix with its routes.
func (s *State) All() iter.Seq2[Key, []Route] { return maps.All(s.routes) }

// Changes is the prefixes whose routes may be other than at the last look.
type Changes struct {
	Keys []Key
	All  bool
}

func (s *State) touch(k Key) {
	if s.news = true; len(s.changes.Keys) > 2*len(s.routes)+1024 { // nobody is looking, or most routes have gone
		s.changes = Changes{All: true}
	} else if !s.changes.All {
		s.changes.Keys = append(s.changes.Keys, k)
	}
}

func (s *State) store(k Key, routes []Route) {
	if s.touch(k); len(routes) == 0 {
		delete(s.routes, k)
	} else {
		s.routes[k] = routes
	}
}

// parseKey fails for what does not route by destination alone, and for Linux's cache and own addresses.
func parseKey(body []byte) (k Key, metric uint32, ok bool) {
	family, sourceBits, tos, flags := body[0], body[2], body[3], number(body[8:])
	if k = (Key{bits: uint16(body[1]), Table: uint32(body[4])}); family == unix.AF_INET6 {
		k.six = 1
	}
	for kind, value := range attributes(body[unix.SizeofRtMsg:]) {
		switch kind {
		case unix.RTA_DST:
			copy(k.addr[:], value)
		case unix.RTA_TABLE:
			k.Table = number(value)
		case unix.RTA_PRIORITY:
			metric = number(value)
		}
	}
	return k, metric, isIP(family) && sourceBits == 0 && tos == 0 && flags&unix.RTM_F_CLONED == 0 && k.Table != unix.RT_TABLE_LOCAL
}

func (s *State) applyRoute(m message) {
	k, metric, ok := parseKey(m.body)
	if !ok {
		return
	}
	r := Route{s.via(m.body), metric}
	if s.unsettled[r.nexthop] { // its number is in use again
		s.settle()
	}
	routes := s.routes[k]
	siblings := k.six != 0 && r.shareable()
	at := slices.IndexFunc(routes, func(old Route) bool { return old.equal(r) || siblings && old.sibling(r) })
	switch {
	case m.kind == unix.RTM_DELROUTE && at < 0:
		return
	case m.kind == unix.RTM_DELROUTE:
		if rest := routes[at].without(r.Via); siblings && len(rest.paths) > 0 {
			routes[at].Via = rest
		} else {
			routes = slices.Delete(routes, at, at+1)
		}
	case at >= 0 && routes[at].equal(r):
		return
	case at >= 0:
		routes[at] = r
	default:
		routes = place(routes, r, m.flags, k.six != 0)
	}
	s.store(k, routes)
}

// place puts a new route where Linux has, among those of its metric.
func place(routes []Route, r Route, flags uint16, six bool) []Route {
	first := 0
	for first < len(routes) && routes[first].metric < r.metric {
		first++
	}
	end := first
	for end < len(routes) && routes[end].metric == r.metric {
		end++
	}
	switch {
	case flags&unix.NLM_F_REPLACE != 0 && end > first:
		alike := slices.IndexFunc(routes[first:end], func(old Route) bool { return !six || old.shareable() == r.shareable() })
		routes[first+max(alike, 0)] = r
		return routes
	case flags&unix.NLM_F_APPEND != 0 || six:
		return slices.Insert(routes, end, r)
	}
	return slices.Insert(routes, first, r)
}

// In IPv6, Linux keeps each path through a gateway as a route of its own, and joins those of one
// metric. A message that adds a path lists them all, and one that deletes lists only what has gone.

func (v *Via) shareable() bool { return len(v.paths) > 0 && v.paths[0].Gateway.IsValid() }

func (v *Via) has(p Path) bool {
	return slices.ContainsFunc(v.paths, func(own Path) bool { return own.Link == p.Link && own.Gateway == p.Gateway })
}

func (r Route) sibling(other Route) bool {
	return r.metric == other.metric && slices.ContainsFunc(other.paths, r.has)
}

func (v *Via) without(gone *Via) *Via {
	paths := slices.DeleteFunc(slices.Clone(v.paths), gone.has)
	return &Via{kind: v.kind, paths: paths, identity: fmt.Sprint(paths)}
}
