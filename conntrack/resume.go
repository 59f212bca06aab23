package conntrack

import "weft/vector"

// A connection that was saved while traffic went on has stale numbers. Its segments pass unchecked
// until one from each side agree with each other, so a forger on one side cannot set its bounds.

// offerResumed stays for the rest of such a connection. With offerUnknown, the side has yet to be heard.
const offerResumed offer = 0x80

func (p *peer) unheard() bool {
	return p.offer&(offerResumed|offerUnknown) == offerResumed|offerUnknown
}

// trusted reports whether the side's windows will never be checked.
func (p *peer) trusted() bool { return p.offer&(offerResumed|offerUnknown) == offerUnknown }

func (c *connection) resume() {
	if !c.peers[0].trusted() && !c.peers[1].trusted() {
		c.peers[0].offer |= offerResumed | offerUnknown
		c.peers[1].offer |= offerResumed | offerUnknown
	}
}

// mayHaveSent allows for data that passed before the restart, and is acknowledged only now.
func (p *peer) mayHaveSent(number, window uint32) bool {
	return p.offer&offerResumed != 0 && !p.has(sentFIN) && !before(p.maxEnd+window, number)
}

// catchUp takes a segment of a resumed connection that is going to be accepted.
func catchUp(sender, receiver *peer, s *segment, sack uint32) {
	switch {
	case s.flags&(vector.SYN|vector.RST) != 0:
	case receiver.unheard() || sender.unheard() && check(sender, receiver, s, sack) != Accept:
		sender.offer, receiver.offer = sender.offer&^offerUnknown, receiver.offer|offerUnknown
		sender.rebase(s.end)
		receiver.rebase(sack)
		sender.maxAck = s.ack
	default:
		if sender.unheard() {
			sender.offer, sender.maxAck = sender.offer&^offerUnknown, s.ack
		}
		receiver.end = latest(receiver.end, sack)
	}
}

func (p *peer) rebase(end uint32) {
	if !p.has(sentFIN) { // which was saved, and is its end for good
		p.end = end
	}
	p.maxEnd = p.end
}

// unprovenReset reports whether a reset can be neither checked nor believed yet.
func unprovenReset(sender, receiver *peer, s *segment) bool {
	return (sender.unheard() || receiver.unheard()) && s.seq != sender.end && s.seq != receiver.maxAck
}
