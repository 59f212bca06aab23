package firewall

import (
	"math/bits"

	"weft/dataplane"
	"weft/nodes/sets"
	"weft/vector"
	"weft/vector/prefix"
)

// sweep matches many rows at once. It takes them all through one level of the classifier before the
// next, with no branch on the data, so that their cache misses overlap and no guess is wrong.
type sweep struct {
	points  [vector.Size]point
	matched [vector.Size]int32 // the first rule that matches each

	undecided, more [vector.Size]dataplane.Row
	part            [vector.Size]uint32
	values          [vector.Size]uint64
	prefixes        prefix.Batch
}

// match sets matched for rows whose points have been set.
func (s *sweep) match(c *classifier, filters []filter, rows []dataplane.Row) {
	for _, r := range rows {
		s.matched[r] = noMatch
	}
	for ; c != nil && len(rows) > 0; c = c.rest {
		if rows = s.before(c.first, rows); c.split == nil {
			for _, r := range rows {
				s.matched[r] = int32(c.match(&s.points[r], filters, int(s.matched[r])))
			}
			continue
		}
		s.locate(c.split, rows)
		for _, r := range s.tryFirsts(c.split, rows) {
			s.matched[r] = int32(c.split.parts[s.part[r]].match(&s.points[r], filters, int(s.matched[r])))
		}
	}
}

// before returns the rows that a rule could still decide.
//
//go:noinline
func (s *sweep) before(rule int, rows []dataplane.Row) []dataplane.Row {
	n := uint(0)
	for _, r := range rows {
		s.undecided[uint8(n)] = r
		n += uint(rule-int(s.matched[r])) >> 63
	}
	return s.undecided[:n]
}

//go:noinline
func (s *sweep) locate(by *split, rows []dataplane.Row) {
	values, starts, lows := &s.values, by.starts, by.lows
	f, least, shift, last := by.field, lows[0], by.shift&63, uint64(len(starts)-1)
	for _, r := range rows {
		values[r] = f.of(&s.points[r])
		s.part[r] = starts[min((values[r]-least)>>shift, last)]
	}
	for n := by.width; n > 1; n -= n / 2 {
		s.halve(lows, uint32(n/2), rows)
	}
}

// halve is one step of [split.floor] for all rows.
//
//go:noinline
func (s *sweep) halve(lows []uint64, step uint32, rows []dataplane.Row) {
	for _, r := range rows {
		at := s.part[r]
		_, below := bits.Sub64(s.values[r], lows[at+step], 0)
		s.part[r] = at + step&(uint32(below)-1)
	}
}

// tryFirsts tries the first box of each row's part, and returns the rows for which that is not enough.
//
//go:noinline
func (s *sweep) tryFirsts(by *split, rows []dataplane.Row) []dataplane.Row {
	n, firsts := uint64(0), by.firsts
	for _, r := range rows {
		s.part[r] = min(s.part[r], uint32(len(firsts)-1))
		b, p := &firsts[s.part[r]], &s.points[r]
		miss, filtered := misses(b.differs(p), b.beyond(p)), uint64(b.filtered)
		s.matched[r] = min(s.matched[r], b.rule|int32(-(miss|filtered))&noMatch)
		s.more[uint8(n)] = r
		n += filtered | miss&uint64(b.followed)
	}
	return s.more[:n]
}

// warmUp brings into the cache what looking the rows up in large sets will read.
func (s *sweep) warmUp(b *dataplane.Batch, rows []dataplane.Row, large []setUse) {
	for six := range vector.Flags(2) {
		n := 0
		for _, r := range rows {
			if s.more[uint8(n)] = r; b.Flags[r]&vector.Six == six {
				n++
			}
		}
		for _, use := range large {
			offset := [...][2]int{{vector.IP4Dst - 4, vector.IP4Dst}, {vector.IP6Dst - 16, vector.IP6Dst}}[six][use.side]
			use.set.Table(six != 0).Lookup(&s.prefixes, b.Memory(offset), &b.L3, s.more[:n], &s.part)
		}
	}
}

// setUse is a set of addresses, and which of a packet's is looked up in it.
type setUse struct {
	set  *sets.Set
	side vector.Side
}
