package conntrack

import "weft/vector"

// peer is what is known of one side of a connection. The bounds are those of Guido van Rooij's
// "Real Stateful TCP Packet Filtering in IP Filter".
type peer struct {
	isn       uint32 // the number of its SYN
	end       uint32 // just past the last that it has sent
	maxEnd    uint32 // the furthest that the other side has let it send
	maxWindow uint32 // the largest that it has advertised; 0 until it has sent anything
	maxAck    uint32
	offer     offer
	progress  progress
	seen      uint8 // the flags of its segments in this slice, but for bare ACKs, which a sieve may take
}

type progress uint8

const (
	sentSYN progress = 1 << iota
	synAcked
	sentACK
	awaitsAck
	sentFIN
	finAcked
)

func (p *peer) has(step progress) bool { return p.progress&step != 0 }

// open starts a side afresh from its SYN, whose window is never scaled.
func (p *peer) open(s *segment) {
	*p = peer{isn: s.seq, end: s.end, maxEnd: s.end, maxWindow: max(s.window, 1), offer: s.offer(), progress: sentSYN}
}

// join starts a side from a segment in mid-stream.
func (p *peer) join(s *segment) {
	p.end, p.maxWindow = s.end, max(s.window, 1)
	p.maxEnd = s.end + p.maxWindow
}

// minAckLag is how far an acknowledgement may always lag: a little over the largest unscaled window.
const minAckLag = 66000

// admit checks a segment against the four bounds and, if it is within them, moves them on.
func admit(sender, receiver *peer, s *segment) Verdict {
	ack, sack := receiver.end, receiver.end
	// Some stacks set ACK on a reset and leave the number zero.
	if s.flags&vector.ACK != 0 && (s.ack != 0 || s.flags&vector.RST == 0) {
		if ack, sack = s.ack, s.ack; receiver.offer&offeredSACK != 0 {
			sack = s.highestSACK()
		}
	}
	if (sender.offer|receiver.offer)&offerUnknown == 0 {
		if verdict := check(sender, receiver, s, sack); verdict != Accept {
			return verdict
		}
	}

	if sender.offer&offerResumed != 0 {
		catchUp(sender, receiver, s, sack)
	}
	window := s.window
	if s.flags&vector.SYN == 0 && receiver.offer&offeredScaling != 0 { // scaling takes both offers
		window <<= sender.offer & offeredShift
	}
	sender.maxWindow = max(sender.maxWindow, window+sack-ack)
	if before(sender.end, s.end) {
		sender.end = s.end
		sender.progress |= awaitsAck
	}
	if receiver.maxWindow != 0 && before(sender.maxEnd, s.end) {
		receiver.maxWindow += s.end - sender.maxEnd
	}
	receiver.maxEnd = latest(receiver.maxEnd, sack+max(window, 1)) // a closed window may be probed
	if s.flags&vector.ACK != 0 {
		acknowledge(sender, receiver, ack)
	}
	return Accept
}

func check(sender, receiver *peer, s *segment, sack uint32) Verdict {
	acksUnsent := before(receiver.end, sack) && !receiver.mayHaveSent(sack, sender.maxWindow)
	acksOld := before(sack, receiver.end-max(sender.maxWindow, minAckLag))
	dataOld := receiver.maxWindow != 0 && before(s.end, sender.end-receiver.maxWindow)
	switch {
	case before(sender.maxEnd, s.seq):
		if acksUnsent || acksOld || dataOld || s.end-sender.maxEnd >= receiver.maxWindow {
			return BeyondWindow
		}
		// Some senders overshoot a little, and the receiver may acknowledge it all.
		sender.end = latest(sender.end, s.end)
		sender.progress |= awaitsAck
		return Ignore
	case acksUnsent:
		return AcksUnsent
	case dataOld || acksOld:
		return Ignore
	}
	return Accept
}

func acknowledge(sender, receiver *peer, ack uint32) {
	if !sender.has(sentACK) || before(sender.maxAck, ack) {
		sender.maxAck = ack
	}
	sender.progress |= sentACK
	if before(receiver.isn, ack) {
		receiver.progress |= synAcked
	}
	if ack == receiver.end {
		receiver.progress &^= awaitsAck
		if receiver.has(sentFIN) {
			receiver.progress |= finAcked
		}
	}
}
