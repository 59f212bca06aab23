package firewall

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const noMatch = math.MaxInt32

// classifier finds the first rule whose box holds a point. It splits the boxes by the field in which
// the most of them are apart, and sets aside those that overlap there, to be split by another. Few
// boxes are stored twice, so it grows much as the rules do.
type classifier struct {
	first int   // the earliest rule anywhere below
	boxes []box // in order, if they are few or cannot be told apart
	split *split
	rest  *classifier
}

// split is classifiers for disjoint spans of one field.
type split struct {
	field  field
	lows   []uint64 // ascending; the last is repeated, so that any search stays inside
	parts  []classifier
	firsts []box // of each part
	// The top bits of a value, counted from the first span, name a place in lows from which at most
	// so many entries need be searched.
	starts []uint32
	shift  uint8
	width  int
}

const fewBoxes = 3

// maxSlightSplits is how many splits on one path may set nearly all their boxes aside. A few peel off
// the narrow rules that keep wider ones from being told apart; more would make a deep tree, slowly.
const maxSlightSplits = 6

// newClassifier takes boxes in the order of their rules.
func newClassifier(boxes []box) classifier { return classify(boxes, maxSlightSplits, len(boxes)/4) }

func classify(boxes []box, slightSplits, copies int) classifier {
	if len(boxes) == 0 {
		return classifier{first: noMatch}
	}
	linear := classifier{first: int(boxes[0].rule), boxes: boxes}
	s := &split{}
	var spans []span
	for _, f := range fields() {
		if len(boxes) <= fewBoxes || len(spans) == len(boxes) {
			break
		}
		if apart := disjointSpans(boxes, f); len(apart) > len(spans) {
			s.field, spans = f, apart
		}
	}
	if len(spans) < 2 {
		return linear
	}
	if s.locate(spans); len(spans) < len(boxes)/2 { // copies would not empty the next level
		copies = 0
	}
	parts, rest := s.deal(boxes, spans, copies)
	if len(rest) > len(boxes)-len(boxes)/64 {
		if slightSplits--; slightSplits < 0 {
			return linear
		}
	}
	for _, part := range parts {
		s.parts, s.firsts = append(s.parts, classify(part, slightSplits, 0)), append(s.firsts, part[0])
		s.firsts[len(s.firsts)-1].followed = uint8(min(len(part)-1, 1))
	}
	c := classifier{first: linear.first, split: s}
	if len(rest) > 0 {
		c.rest = new(classify(rest, slightSplits, 0))
	}
	return c
}

// deal gives each box to the part of its span. A part also stands for the gap up to the next, so
// a few other boxes are copied to the parts that they reach into, which may spare every packet a level.
func (s *split) deal(boxes []box, spans []span, copies int) (parts [][]box, rest []box) {
	const widest = 4
	parts = make([][]box, len(spans))
	for _, b := range boxes {
		own := s.field.span(&b)
		first, last := s.floor(own.low), s.floor(own.high)
		if spans[first] != own {
			if own.low < spans[0].low || last-first >= min(widest, copies) {
				rest = append(rest, b)
				continue
			}
			copies -= last - first + 1
		}
		for i := first; i <= last; i++ {
			parts[i] = append(parts[i], b)
		}
	}
	return parts, rest
}

// disjointSpans returns as many of the boxes' spans in one field as do not overlap.
func disjointSpans(boxes []box, f field) []span {
	spans := make([]span, len(boxes))
	for i := range boxes {
		spans[i] = f.span(&boxes[i])
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.high, b.high), cmp.Compare(b.low, a.low)) })
	apart := spans[:1]
	for _, s := range spans[1:] {
		if s.low > apart[len(apart)-1].high {
			apart = append(apart, s)
		}
	}
	return apart
}

// locate prepares the search among spans.
func (s *split) locate(spans []span) {
	first, last := spans[0].low, spans[len(spans)-1].low
	s.shift = uint8(max(bits.Len64(last-first)-bits.Len(uint(len(spans)))-2, 0))
	s.starts = make([]uint32, (last-first)>>s.shift+1)
	at := 0
	for slot := range s.starts {
		s.starts[slot] = uint32(max(at-1, 0))
		for at < len(spans) && (spans[at].low-first)>>s.shift == uint64(slot) {
			s.lows, at = append(s.lows, spans[at].low), at+1
		}
		s.width = max(s.width, at-int(s.starts[slot]))
	}
	s.lows = append(s.lows, slices.Repeat([]uint64{last}, s.width)...)
}

// floor returns the index of the last span that starts at or before v, or any if there is none. It
// takes no branch on v.
func (s *split) floor(v uint64) int {
	at := int(s.starts[min((v-s.lows[0])>>(s.shift&63), uint64(len(s.starts)-1))])
	for n := s.width; n > 1; n -= n / 2 {
		_, below := bits.Sub64(v, s.lows[at+n/2], 0)
		at += n / 2 & (int(below) - 1)
	}
	return min(at, len(s.lows)-s.width-1)
}

// match returns the first rule that matches p and comes before best, or else best.
func (c *classifier) match(p *point, filters []filter, best int) int {
	for ; c != nil && c.first < best; c = c.rest {
		if s := c.split; s != nil {
			best = s.parts[s.floor(s.field.of(p))].match(p, filters, best)
		}
		for i := range c.boxes {
			if b := &c.boxes[i]; int(b.rule) >= best {
				break
			} else if misses(b.differs(p), b.beyond(p)) == 0 && (b.filtered == 0 || filters[b.rule].passes(p)) {
				return int(b.rule)
			}
		}
	}
	return best
}
