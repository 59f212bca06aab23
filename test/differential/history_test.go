package differential

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/google/gopacket/layers"
)

// began reports whether the step started a connection in weft, or started one over.
func (s *step) began() bool {
	was, is := s.last.weft.state, s.weft.state
	return was == none && is != none || is == synSent && was != synSent ||
		is == synReceived && (!was.opening() || was == synReceived && s.from == server && s.is("SA") && s.heeded)
}

// earlier yields the segments of the present connection that weft has passed, latest first.
func (s *step) earlier() iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for e := s.last; e.last != nil; e = e.last {
			if e.kind == tcp && e.weft.passed && !yield(e) || e.began() {
				return
			}
		}
	}
}

// latest returns the last of the earlier segments that matches, or nil.
func (s *step) latest(match func(*step) bool) *step {
	for e := range s.earlier() {
		if match(e) {
			return e
		}
	}
	return nil
}

func (s *step) follows(match func(*step) bool) bool { return s.latest(match) != nil }

func (s *step) weftUnmoved() bool  { return s.weft.state == s.last.weft.state }
func (s *step) linuxUnmoved() bool { return s.linux.state == s.last.linux.state }

// pickedUp reports whether the entry that Linux had before the step was made by an ACK.
func (s *step) pickedUp() bool {
	e := s.last
	for !e.linux.state.in(none, synSent) && e.last.linux.state != none {
		e = e.last
	}
	return e.linux.state == established
}

// opener returns the SYN by which weft knows a side, or nil.
func (s *step) opener(of side) *step {
	if s.began() {
		return nil
	}
	for e := range s.earlier() {
		if e.from == of && e.has("S") && (e.began() || e.last.weft.state.in(synSent, synBoth)) {
			return e
		}
		if e.began() && e.is("SA") { // it answers a SYN that came during the connection before
			return e.latest(func(e *step) bool { return e.from == of && e.is("S") })
		}
	}
	return nil
}

// acknowledged reports whether a side's SYN, and no more, has been acknowledged by now.
func (s *step) acknowledged(of side) bool {
	syn := s.opener(of)
	acks := func(e *step) bool {
		return e.from != of && e.has("A") && (e.heeded || e.from == server && e.is("SA")) &&
			before(syn.Seq, e.Ack) && !before(syn.end(), e.Ack)
	}
	return syn != nil && (acks(s) || s.follows(acks))
}

// offeredShift returns the window scale in a SYN, or -1.
func (s *step) offeredShift() int {
	shift := -1
	for _, o := range s.Options {
		if o.OptionType == layers.TCPOptionKindWindowScale {
			shift = min(int(o.OptionData[0]), 14)
		}
	}
	return shift
}

// beyondEdge reports whether a segment starts past all that the other side has invited.
func (s *step) beyondEdge() bool {
	own, other := s.opener(s.from), s.opener(s.from.other())
	if own == nil || other == nil {
		return false
	}
	shift := 0
	if own.offeredShift() >= 0 {
		shift = max(other.offeredShift(), 0)
	}
	selective := slices.ContainsFunc(own.Options, func(o layers.TCPOption) bool {
		return o.OptionType == layers.TCPOptionKindSACKPermitted && len(o.OptionData) == 0
	})
	return before(own.end(), s.Seq) && !s.follows(func(e *step) bool {
		ack, window := e.Ack, uint32(e.Window)
		if !e.has("S") {
			window <<= shift
		}
		if selective {
			ack = e.highestAck()
		}
		return e.from != s.from && e.heeded && e.has("A") && !before(ack+max(window, 1), s.Seq)
	})
}

func (s *step) highestAck() uint32 {
	for _, o := range s.Options {
		if o.OptionType == layers.TCPOptionKindSACK && len(o.OptionData) == 8 {
			if right := binary.BigEndian.Uint32(o.OptionData[4:]); before(s.Ack, right) {
				return right
			}
		}
	}
	return s.Ack
}

// pendingSYN returns the client's SYN on an open connection, if no segment has been accepted since.
func (s *step) pendingSYN() *step {
	e := s.latest(func(e *step) bool { return e.heeded || e.from == client && e.is("S") })
	if e == nil || e.heeded || e.weft.state.in(synSent, synBoth) {
		return nil
	}
	return e
}
