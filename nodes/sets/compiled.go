package sets

import (
	"cmp"

	"weft/dataplane/control"
	"weft/vector/prefix"
)

// Set is a set in the form that workers look up. It never changes.
type Set struct {
	source    *set
	addresses prefix.Compiled[bool]
	ports     *[1 << 16 / 64]uint64
	timed     *view // only in a worker's own; see [Members.With]
}

// HasAddress takes an address of 4 or 16 bytes.
func (s *Set) HasAddress(address []byte) bool {
	return s.addresses.Tables[len(address)/16].GetBytes(address) != 0 || s.timed != nil && s.timed.has(address)
}

// Table returns the table of a set of addresses, in which those that it holds have the value 1.
func (s *Set) Table(six bool) *prefix.Table {
	if six {
		return s.addresses.Tables[1]
	}
	return s.addresses.Tables[0]
}

// Len returns the number of members.
func (s *Set) Len() int { return s.source.size }

// HasPort reports whether a set of ports holds one.
func (s *Set) HasPort(port uint16) bool { return s.ports[port/64]>>(port%64)&1 != 0 }

// Sets is the sets of a running configuration. It is replaced only when one of them changes.
type Sets struct {
	source *Settings
	ByName map[string]*Set
}

// Running returns the sets that a build has made.
func Running(r *control.Running) *Sets { return control.Shared[Sets](r) }

func build(b *control.Build) error {
	s, previous := control.Read[*Settings](b.Config), cmp.Or(Running(b.Previous), &Sets{})
	if live := control.Live[Sets](b); live != nil && live.source == s {
		previous = live
	}
	next := previous
	if s != previous.source {
		next = &Sets{s, map[string]*Set{}}
		for name, source := range s.sets {
			next.ByName[name] = source.compile(cmp.Or(previous.ByName[name], &Set{}))
		}
	}
	control.Share(b, next)
	buildTiming(b, next)
	return nil
}

func (s *set) compile(before *Set) *Set {
	switch {
	case before.source == s:
		return before
	case s.kind == Addresses:
		return &Set{source: s, addresses: s.prefixes.Compile(before.addresses, func(in bool) uint32 {
			if in {
				return 1
			}
			return 0
		}, nil)}
	}
	ends := make([]int, 1<<16) // by its first port, just past the longest range
	for r := range s.ports {
		ends[r.low] = max(ends[r.low], int(r.high)+1)
	}
	compiled, end := &Set{source: s, ports: new([1 << 16 / 64]uint64)}, 0
	for port := range ends {
		if end = max(end, ends[port]); port < end {
			compiled.ports[port/64] |= 1 << (port % 64)
		}
	}
	return compiled
}
