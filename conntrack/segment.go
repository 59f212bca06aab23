package conntrack

import (
	"encoding/binary"

	"weft/vector"
)

// segment is what tracking needs of a TCP header.
type segment struct {
	seq, end, ack uint32
	window        uint32
	flags         uint8 // of SYN, ACK, FIN and RST
	options       []byte
	cut           bool // a capture lost some of the options
}

const significantFlags = vector.SYN | vector.ACK | vector.FIN | vector.RST

// segmentOf reads row r, whose header is whole.
func segmentOf(v *vector.Vector, r vector.Row) (s segment) {
	s.read(v, r)
	return s
}

// read works in place, since copying a struct that has just been written stalls the CPU.
func (s *segment) read(v *vector.Vector, r vector.Row) {
	h, l4 := v.TCP(r), v.L4[r]
	s.seq, s.end, s.ack = h.Seq(), h.Seq()+h.Span(v.End[r]+v.Cut[r]-l4), h.Ack()
	s.window, s.flags = uint32(h.Window()), h.Flags()&significantFlags
	s.options, s.cut = v.TCPOptions(r), l4+h.HeaderLen() > v.End[r]
}

// SoundFlags reports whether a TCP could send these flags together. PSH and the bits that ECN uses
// go with anything.
func SoundFlags(flags uint8) bool {
	const (
		syn, ack, fin, rst, urg = vector.SYN, vector.ACK, vector.FIN, vector.RST, vector.URG

		sound = uint64(1)<<syn | 1<<(syn|urg) | 1<<(syn|ack) | 1<<rst | 1<<(rst|ack) |
			1<<ack | 1<<(ack|urg) | 1<<(fin|ack) | 1<<(fin|ack|urg)
	)
	return sound>>(flags&(significantFlags|urg))&1 != 0
}

// nextOption takes the first option off a list. A malformed option ends the list.
func nextOption(list []byte) (kind uint8, data, rest []byte) {
	for len(list) > 0 && list[0] == vector.OptionPad {
		list = list[1:]
	}
	if len(list) < 2 || list[0] == vector.OptionEnd || list[1] < 2 || int(list[1]) > len(list) {
		return vector.OptionEnd, nil, nil
	}
	return list[0], list[2:list[1]], list[list[1]:]
}

// offer is what a SYN proposes.
type offer uint8

const (
	offeredShift   offer = 0x0f // the window scale
	offeredScaling offer = 0x10
	offeredSACK    offer = 0x20
	offerUnknown   offer = 0x40 // the SYN was not seen whole, so windows cannot be checked

	maxShift = 14 // RFC 7323 §2.3
)

func (s *segment) offer() (o offer) {
	for kind, data, rest := nextOption(s.options); kind != vector.OptionEnd; kind, data, rest = nextOption(rest) {
		switch {
		case kind == vector.OptionScale && len(data) == 1: // of two, the last counts
			o = o&^offeredShift | offeredScaling | offer(min(data[0], maxShift))
		case kind == vector.OptionSACKPermitted && len(data) == 0:
			o |= offeredSACK
		}
	}
	if s.cut {
		o |= offerUnknown
	}
	return o
}

// highestSACK returns the highest number that the segment acknowledges, selectively or not.
func (s *segment) highestSACK() uint32 {
	highest := s.ack
	for kind, blocks, rest := nextOption(s.options); kind != vector.OptionEnd; kind, blocks, rest = nextOption(rest) {
		if kind != vector.OptionSACK || len(blocks)%8 != 0 {
			continue
		}
		for ; len(blocks) > 0; blocks = blocks[8:] {
			highest = latest(highest, binary.BigEndian.Uint32(blocks[4:]))
		}
	}
	return highest
}

// Sequence numbers compare modulo 2^32.

func before(a, b uint32) bool { return int32(a-b) < 0 }

func latest(a, b uint32) uint32 {
	if before(a, b) {
		return b
	}
	return a
}
