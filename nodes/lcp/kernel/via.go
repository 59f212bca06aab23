package kernel

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// Path is one way that a route's packets take.
type Path struct {
	Link    int
	Gateway netip.Addr // invalid if the destination is on the link
	Weight  int
	// Encapsulates is set if Linux adds labels or headers on the way.
	Encapsulates bool
}

// Via is all of a route but its prefix and metric. Routes share it, and it never changes.
type Via struct {
	kind    uint8 // unix.RTN_UNICAST or another
	nexthop uint32
	paths   []Path
	// identity is the same for the messages that add and delete a route.
	identity string
}

// Attributes that x/sys lacks.
const (
	rtaNexthopID = 30
	sizeofNhmsg  = 8
)

// Routes that outlive this many kinds of Via merely share less.
const maxVias = 1 << 16

// via returns the Via of a route's message.
func (s *State) via(body []byte) *Via {
	const protocol, scope, kind = 5, 6, 7
	id, nexthop := s.identity[:0], uint32(0)
	id = append(id, body[protocol], body[scope])
	for attribute, value := range attributes(body[unix.SizeofRtMsg:]) {
		switch attribute {
		case rtaNexthopID:
			nexthop = number(value)
			fallthrough
		case unix.RTA_PREFSRC, unix.RTA_METRICS:
			id = append(append(id, byte(attribute)), value...)
		}
	}
	if nexthop == 0 { // or the message repeats what the object was like at the time
		id = appendPaths(append(id, body[kind]), body[unix.SizeofRtMsg:])
	}
	s.identity = id
	v := s.vias[string(id)]
	if v == nil {
		if v = (&Via{kind: body[kind], nexthop: nexthop, identity: string(id)}); nexthop == 0 {
			v.paths = parsePaths(Path{Weight: 1}, body[unix.SizeofRtMsg:])
		}
		if len(s.vias) == maxVias {
			clear(s.vias)
		}
		s.vias[v.identity] = v
	}
	return v
}

// appendPaths appends what a route's attributes say of its paths, but for their changing flags.
func appendPaths(id, data []byte) []byte {
	for attribute, value := range attributes(data) {
		switch attribute {
		case unix.RTA_OIF, unix.RTA_GATEWAY, unix.RTA_VIA, unix.RTA_ENCAP, unix.RTA_FLOW:
			id = append(append(id, byte(attribute)), value...)
		case unix.RTA_MULTIPATH:
			for path, rest := nextPath(value); path != nil; path, rest = nextPath(rest) {
				id = append(id, path[3:]...)
			}
		}
	}
	return id
}

// nextPath splits a struct rtnexthop, with its attributes, off a list of them.
func nextPath(list []byte) (path, rest []byte) {
	if len(list) < unix.SizeofRtNexthop {
		return nil, nil
	}
	length := min(max(int(native.Uint16(list)), unix.SizeofRtNexthop), len(list))
	return list[:length], after(list, length)
}

func parsePaths(p Path, data []byte) (paths []Path) {
	for attribute, value := range attributes(data) {
		switch attribute {
		case unix.RTA_OIF:
			p.Link = int(number(value))
		case unix.RTA_GATEWAY:
			p.Gateway = address(value)
		case unix.RTA_VIA: // a family, and then a gateway of the other IP version
			p.Gateway = address(value[min(2, len(value)):])
		case unix.RTA_ENCAP:
			p.Encapsulates = true
		case unix.RTA_MULTIPATH:
			for path, rest := nextPath(value); path != nil; path, rest = nextPath(rest) {
				paths = append(paths, parsePaths(Path{Link: int(number(path[4:])), Weight: int(path[3]) + 1}, path[unix.SizeofRtNexthop:])...)
			}
		}
	}
	if paths == nil {
		return []Path{p}
	}
	return paths
}
