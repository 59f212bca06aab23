package firewall

// The words of a point. An address is two, and one of IPv4 is the top of the first.
const (
	wordDst = iota
	wordSrc
	wordKind
	wordDstLow
	wordSrcLow
	wordPorts // the source above the destination, 32 bits to each
	words
)

// The parts of wordKind.
const (
	shiftProto, shiftIn, shiftOut = 0, 16, 32

	bitSix   = 1 << 8
	bitLocal = 1 << 48 // it is for the router

	// The cases in which rules are tried. Each is tried by fewer of them than the one before.
	caseOpening = 0       // a packet that could start a flow: all rules
	caseStray   = bitLate // one that could not: no stateful rule permits it
	caseOfFlow  = bitLate | bitOfFlow
	bitLate     = 1 << 49
	bitOfFlow   = 1 << 50 // a reply or an error: only stateless rules have a say
)

// Ports that no rule's range holds.
const (
	noPort      = 1 << 16 // the protocol has none
	unknownPort = noPort + 1
)

// point is a packet, as the classifier sees it.
type point [words]uint64

// box is the points that a rule matches, sets aside. A rule may need several.
type box struct {
	value, mask [wordPorts]uint64 // each field's mask covers its top bits
	ports       [2]struct{ low, width uint32 }
	rule        int32
	filtered    uint8 // 1 if the rule has sets too
	followed    uint8 // 1 if it is the first box of a part, and not the only one
}

// misses takes what differs and beyond give, and returns 0 if the box holds the point, and 1 if not.
// There is no branch, since which test fails cannot be foreseen, and the three are apart so that they are inlined.
func misses(differs, beyond uint64) uint64 { return (differs | -differs | beyond) >> 63 }

func (b *box) differs(p *point) uint64 {
	return (p[0]^b.value[0])&b.mask[0] | (p[1]^b.value[1])&b.mask[1] | (p[2]^b.value[2])&b.mask[2] |
		(p[3]^b.value[3])&b.mask[3] | (p[4]^b.value[4])&b.mask[4]
}

// beyond is negative if a port is out of its range.
func (b *box) beyond(p *point) uint64 {
	return (uint64(b.ports[0].width) - uint64(uint32(p[wordPorts])-b.ports[0].low)) |
		(uint64(b.ports[1].width) - uint64(uint32(p[wordPorts]>>32)-b.ports[1].low))
}

// require narrows a box to the points that have a value in some bits of a word.
func (b *box) require(word int, mask, value uint64) {
	b.mask[word] |= mask
	b.value[word] |= value & mask
}

// field is a part of a word by which boxes can be told apart.
type field struct {
	word, shift uint8
	mask        uint64
}

func fields() []field {
	const all = ^uint64(0)
	return []field{
		{wordDst, 0, all}, {wordSrc, 0, all}, {wordPorts, 0, 1<<32 - 1}, {wordPorts, 32, 1<<32 - 1},
		{wordKind, shiftProto, 1<<8 - 1}, {wordKind, shiftIn, 1<<16 - 1}, {wordKind, shiftOut, 1<<17 - 1},
		{wordDstLow, 0, all}, {wordSrcLow, 0, all},
	}
}

func (f field) of(p *point) uint64 { return p[f.word] >> (f.shift & 63) & f.mask }

type span struct{ low, high uint64 }

func (f field) span(b *box) span {
	if f.word == wordPorts {
		ports := b.ports[f.shift/32]
		return span{uint64(ports.low), uint64(ports.low + ports.width)}
	}
	return span{b.value[f.word] >> f.shift & f.mask, (b.value[f.word] | ^b.mask[f.word]) >> f.shift & f.mask}
}
