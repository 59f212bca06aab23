package bridge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/l2"
	"weft/vector"
)

// topology is the domains of a running configuration. It never changes.
type topology struct {
	links      *iface.Links
	domains    map[int]*domain
	ports      vector.PerInterface[port]
	statics    []static // in order of key
	lastNumber uint16
}

type domain struct {
	behaviour
	id     int
	number uint16             // in keys; it stays the same from build to build
	router vector.Interface   // or 0
	usable []vector.Interface // the ports that are up, without the router
}

// port holds all that the usual frame needs, in half a cache line.
type port struct {
	domain key // with no MAC; 0 if the interface is no port
	// A station's time is renewed once it is refresh seconds old, so it is kept for that much longer.
	refresh, lifetime uint32
	longest           uint32
	horizon           uint16         // no frame passes between ports that have the same
	edge              dataplane.Edge // set only in a worker's copy
	bridge            *domain
}

type static struct {
	key  key
	port vector.Interface
}

func newTopology(b *control.Build, previous *topology) (*topology, error) {
	s, t := control.Read[*Settings](b.Config), &topology{links: iface.Running(b.Running), domains: map[int]*domain{}}
	t.addDomains(s, cmp.Or(previous, &topology{}))
	for _, link := range t.links.All {
		m, member := s.members[link.ID]
		if !member {
			continue
		}
		d := t.domains[m.domain]
		*t.ports.At(link.ID) = newPort(link, d, m.group)
		if m.routed {
			if _, taken := s.statics[station{d.id, link.MAC}]; taken {
				return nil, fmt.Errorf("%v is the MAC of %s, and cannot have a static entry in its bridge domain", link.MAC, link.Name)
			}
			d.router, t.statics = link.ID, append(t.statics, static{d.key(link.MAC), link.ID})
		} else if link.Usable() {
			d.usable = append(d.usable, link.ID)
		}
	}
	for st, port := range s.statics {
		t.statics = append(t.statics, static{t.domains[st.domain].key(st.mac), port})
	}
	slices.SortFunc(t.statics, func(a, b static) int { return cmp.Compare(a.key, b.key) })
	return t, nil
}

// addDomains gives a new domain a number that no station in the table can have.
func (t *topology) addDomains(s *Settings, previous *topology) {
	taken := map[uint16]bool{0: true}
	for _, d := range previous.domains {
		taken[d.number] = true
	}
	t.lastNumber = previous.lastNumber
	for _, id := range slices.Sorted(maps.Keys(s.domains)) {
		d := &domain{behaviour: s.domains[id], id: id}
		if t.domains[id] = d; previous.domains[id] != nil {
			d.number = previous.domains[id].number
			continue
		}
		for t.lastNumber++; taken[t.lastNumber]; {
			t.lastNumber++
		}
		d.number = t.lastNumber
	}
}

func newPort(link *iface.Link, d *domain, group int) port {
	p := port{domain: d.key(vector.MAC{}), longest: l2.Longest(link), horizon: uint16(link.ID), bridge: d, refresh: 60, lifetime: forever}
	if group != 0 {
		p.horizon = vector.MaxInterfaces + uint16(group)
	}
	if d.minutes != 0 {
		p.refresh = uint32(d.minutes)
		p.lifetime = 60*uint32(d.minutes) + p.refresh + skew
	}
	return p
}

func (d *domain) key(mac vector.MAC) key { return key(d.number)<<48 | key(mac.Word()) }

// fixed returns the port of a station that has a static entry, or 0.
func (t *topology) fixed(k key) vector.Interface {
	if i, found := slices.BinarySearchFunc(t.statics, k, func(s static, k key) int { return cmp.Compare(s.key, k) }); found {
		return t.statics[i].port
	}
	return 0
}

// current reports whether a station has not aged out, and is on a port of its own domain.
func (t *topology) current(k key, s sighting, now sighting) bool {
	p := t.ports.At(s.port())
	return p.domain == k.domain() && s.age(now) <= p.lifetime
}

// disturbed reports whether what was learned on an interface under the previous topology may not hold.
func (t *topology) disturbed(id vector.Interface, previous *topology) bool {
	return t.ports.At(id).domain != previous.ports.At(id).domain ||
		t.ports.At(id).domain != 0 && (*t.links.ByID.At(id)).Epoch != (*previous.links.ByID.At(id)).Epoch
}

// outdates reports whether any entry can be [topology.outdated].
func (t *topology) outdates(previous *topology) bool {
	return !slices.Equal(t.statics, previous.statics) || slices.ContainsFunc(previous.links.All, func(l *iface.Link) bool {
		return previous.ports.At(l.ID).domain != 0 && t.disturbed(l.ID, previous)
	})
}

func (t *topology) outdated(e entry, previous *topology) bool {
	return e.static || t.fixed(e.key) != 0 || t.disturbed(e.port(), previous)
}
