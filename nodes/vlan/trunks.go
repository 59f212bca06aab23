package vlan

import (
	"slices"

	"weft/nodes/iface"
	"weft/vector"
)

// Takers finds the sub-interfaces of all trunks by their tags. It is for a replay, and not for nodes.
type Takers struct{ byTags map[tags][]*iface.Link }

// NewTakers indexes the links of a running configuration.
func NewTakers(links *iface.Links) Takers {
	t := Takers{map[tags][]*iface.Link{}}
	for _, link := range links.All {
		if d, ok := link.Driver.(driver); ok && !link.Lower.Virtual() {
			t.byTags[d.tags] = append(t.byTags[d.tags], link)
		}
	}
	return t
}

// Of is given what follows an Ethernet header. It returns the sub-interfaces of devices that match
// its tags, those that match two first, and what follows the tags.
func (t Takers) Of(etherType uint16, rest []byte) (subs []*iface.Link, _ uint16, packet []byte) {
	var found [2]tag
	for n := 0; n < len(found) && (etherType == vector.TypeVLAN || etherType == vector.TypeQinQ) && len(rest) >= vector.TagLen; n++ {
		found[n] = tag{etherType == vector.TypeQinQ, uint16(rest[0]&0xf)<<8 | uint16(rest[1])}
		etherType, rest = uint16(rest[2])<<8|uint16(rest[3]), rest[vector.TagLen:]
	}
	if subs = t.byTags[tags{outer: found[0]}]; found[1] != (tag{}) {
		subs = slices.Concat(t.byTags[tags{found[0], found[1]}], subs)
	}
	return subs, etherType, rest
}
