package prefix

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
)

// Stack is sealed maps that are read as one. Where several have a prefix, the first counts.
type Stack[V comparable] []Map[V]

// Covering returns the longest prefix that covers all of p, or an invalid one.
func (s Stack[V]) Covering(p netip.Prefix) (longest netip.Prefix, value V) {
	for i := range s {
		if found, v, ok := s[i].LookupPrefixLPM(p); ok && found.Bits() > longest.Bits() {
			longest, value = found, v
		}
	}
	return longest, value
}

// order is [netip.Prefix.Compare] for masked prefixes, at a fraction of its cost.
func order(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) }

type entry[V any] struct {
	prefix netip.Prefix
	value  V
	layer  int
}

// Subnets yields the prefixes within a region in address order, shorter ones first.
func (s Stack[V]) Subnets(region netip.Prefix) iter.Seq2[netip.Prefix, V] {
	return func(yield func(netip.Prefix, V) bool) {
		largest := 0
		for i := range s {
			if s[i].Size() > s[largest].Size() {
				largest = i
			}
		}
		others := s.subnetsExcept(largest, region)
		for p, value := range s[largest].Subnets(region) {
			for ; len(others) > 0 && order(others[0].prefix, p) < 0; others = others[1:] {
				if !yield(others[0].prefix, others[0].value) {
					return
				}
			}
			if len(others) > 0 && others[0].prefix == p {
				if others[0].layer < largest {
					value = others[0].value
				}
				others = others[1:]
			}
			if !yield(p, value) {
				return
			}
		}
		for _, e := range others {
			if !yield(e.prefix, e.value) {
				return
			}
		}
	}
}

func (s Stack[V]) subnetsExcept(layer int, region netip.Prefix) (entries []entry[V]) {
	for i := range s {
		if i != layer && s[i].Size() > 0 {
			for p, value := range s[i].Subnets(region) {
				entries = append(entries, entry[V]{p, value, i})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry[V]) int { return order(a.prefix, b.prefix) })
	return slices.CompactFunc(entries, func(a, b entry[V]) bool { return a.prefix == b.prefix })
}

// changesSince lists at least the prefixes whose values differ in an older stack, if that is cheap.
func (s Stack[V]) changesSince(old Stack[V]) (changed []netip.Prefix, ok bool) {
	if len(old) != len(s) {
		return nil, false
	}
	for i := range s {
		more, ok := s[i].changesSince(&old[i])
		if !ok {
			return nil, false
		}
		changed = append(changed, more...)
	}
	return changed, true
}
