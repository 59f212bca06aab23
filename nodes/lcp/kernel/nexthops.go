package kernel

import (
	"slices"

	"golang.org/x/sys/unix"
)

// nexthop is an object that routes name by number: a path, a black hole, or a group of others.
type nexthop struct {
	path      Path
	blackhole bool
	group     []member
}

type member struct {
	id     uint32
	weight int
}

func (n nexthop) equal(other nexthop) bool {
	return n.path == other.path && n.blackhole == other.blackhole && slices.Equal(n.group, other.group)
}

func (s *State) applyNexthop(m message) {
	id, n := uint32(0), nexthop{path: Path{Weight: 1}}
	for kind, value := range attributes(m.body[sizeofNhmsg:]) {
		switch kind {
		case unix.NHA_ID:
			id = number(value)
		case unix.NHA_BLACKHOLE:
			n.blackhole = true
		case unix.NHA_OIF:
			n.path.Link = int(number(value))
		case unix.NHA_GATEWAY:
			n.path.Gateway = address(value)
		case unix.NHA_ENCAP:
			n.path.Encapsulates = true
		case unix.NHA_GROUP:
			for ; len(value) >= 8; value = value[8:] {
				n.group = append(n.group, member{number(value), int(value[4]) + int(value[5])<<8 + 1})
			}
		}
	}
	old, known := s.nexthops[id]
	if m.kind == unix.RTM_DELNEXTHOP {
		delete(s.nexthops, id)
		s.unsettle(id, true)
	} else if s.nexthops[id] = n; known && !n.equal(old) {
		s.unsettle(id, false)
	}
}

// unsettle notes that a nexthop has changed, or has gone along with its routes.
func (s *State) unsettle(id uint32, gone bool) {
	if s.unsettled == nil {
		s.unsettled = map[uint32]bool{}
	}
	s.unsettled[id] = s.unsettled[id] || gone
}

// settle finds the routes of all unsettled nexthops, in one pass since there may be millions.
func (s *State) settle() {
	if len(s.unsettled) == 0 {
		return
	}
	unsettled := func(id uint32) bool { _, is := s.unsettled[id]; return is }
	for id, n := range s.nexthops {
		if slices.ContainsFunc(n.group, func(m member) bool { return unsettled(m.id) }) {
			s.unsettle(id, false)
		}
	}
	for key, routes := range s.routes {
		if slices.ContainsFunc(routes, func(r Route) bool { return r.nexthop != 0 && unsettled(r.nexthop) }) {
			s.store(key, slices.DeleteFunc(routes, func(r Route) bool { return s.unsettled[r.nexthop] }))
		}
	}
	s.unsettled = nil
}

// Resolve returns a route's type, such as unix.RTN_UNICAST, and the paths that it has now.
func (s *State) Resolve(v *Via) (kind uint8, paths []Path) {
	if v.nexthop == 0 {
		return v.kind, v.paths
	}
	members := s.nexthops[v.nexthop].group
	if members == nil {
		members = []member{{v.nexthop, 1}}
	}
	for _, m := range members {
		if n, known := s.nexthops[m.id]; n.blackhole {
			return unix.RTN_BLACKHOLE, nil
		} else if known {
			n.path.Weight = m.weight
			paths = append(paths, n.path)
		}
	}
	return unix.RTN_UNICAST, paths
}
