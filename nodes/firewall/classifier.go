package firewall

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// The fields that rules match on.
const (
	fieldDstHigh = iota
	fieldSrcHigh
	fieldDstPort
	fieldSrcPort
	fieldProto // with the IP version above it
	fieldIn
	fieldOut
	fieldCase
	fieldDstLow
	fieldSrcLow
	fields
)

// point is a packet, as the classifier sees it.
type point [fields]uint64

type span struct{ low, high uint64 }

// box is the points that a rule matches. A rule may need several.
type box struct {
	spans [fields]span
	rule  int
}

func (b *box) contains(p *point) bool {
	for f := range b.spans {
		if s := &b.spans[f]; p[f]-s.low > s.high-s.low {
			return false
		}
	}
	return true
}

const noMatch = math.MaxInt

// classifier finds the first rule whose box holds a point. It splits the boxes by the field in which
// the most of them are apart, and sets aside those that overlap there, to be split by another. No
// box is stored twice, so it grows only as the rules do.
type classifier struct {
	first int // the earliest rule anywhere below

	boxes []box // in order, if they are few or cannot be told apart

	field int
	lows  []uint64 // of disjoint spans, ascending
	parts []classifier
	rest  *classifier
}

const fewBoxes = 3

// newClassifier takes boxes in the order of their rules.
func newClassifier(boxes []box) classifier {
	if len(boxes) == 0 {
		return classifier{first: noMatch}
	}
	c := classifier{first: boxes[0].rule}
	var spans []span
	for f := 0; f < fields && len(boxes) > fewBoxes && len(spans) < len(boxes); f++ {
		if apart := disjointSpans(boxes, f); len(apart) > len(spans) {
			c.field, spans = f, apart
		}
	}
	if len(spans) < 2 {
		c.boxes = boxes
		return c
	}
	for _, s := range spans {
		c.lows = append(c.lows, s.low)
	}
	parts := make([][]box, len(spans))
	var rest []box
	for _, b := range boxes {
		if i, _ := slices.BinarySearch(c.lows, b.spans[c.field].low); i < len(spans) && spans[i] == b.spans[c.field] {
			parts[i] = append(parts[i], b)
		} else {
			rest = append(rest, b)
		}
	}
	if len(rest) > len(boxes)-len(boxes)/64 { // so little gain would make a deep tree, slowly
		return classifier{first: c.first, boxes: boxes}
	}
	for _, part := range parts {
		c.parts = append(c.parts, newClassifier(part))
	}
	if len(rest) > 0 {
		c.rest = new(newClassifier(rest))
	}
	return c
}

// disjointSpans returns as many of the boxes' spans in one field as do not overlap.
func disjointSpans(boxes []box, field int) []span {
	spans := make([]span, len(boxes))
	for i := range boxes {
		spans[i] = boxes[i].spans[field]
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

// match returns the first rule that matches p and comes before best, or else best.
func (c *classifier) match(p *point, best int) int {
	for ; c != nil && c.first < best; c = c.rest {
		for i := range c.boxes {
			if b := &c.boxes[i]; b.rule >= best {
				break
			} else if b.contains(p) {
				return b.rule
			}
		}
		if len(c.lows) > 0 {
			best = c.parts[floor(c.lows, p[c.field])].match(p, best)
		}
	}
	return best
}

// floor returns the index of the last of lows that is at most v, or 0. It takes no branch on v.
func floor(lows []uint64, v uint64) (at int) {
	for n := len(lows); n > 1; n -= n / 2 {
		_, below := bits.Sub64(v, lows[at+n/2], 0)
		at += n / 2 & (int(below) - 1)
	}
	return at
}
