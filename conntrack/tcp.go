package conntrack

import "weft/vector"

// Verdict is what tracking makes of a TCP segment.
type Verdict uint8

// The verdicts. Those after Reopen are reasons to find a segment invalid.
const (
	// Accept passes the segment, which has moved the connection on.
	Accept Verdict = iota
	// Ignore passes a segment that the ends should judge: the tracker may be the one out of step.
	Ignore
	// Reopen says that the connection is over, and that this SYN starts another.
	Reopen
	OutOfState
	BeyondWindow
	AcksUnsent
	StaleReset
)

// connection is the state of a TCP flow, beside its [State].
type connection struct {
	peers [2]peer
	// The last segment that was ignored because one end may have started over: a SYN on an open
	// connection, or a bare ACK in answer to a SYN. The next accepted segment clears it.
	oddNumber uint32 // the end of the SYN, or what the ACK acknowledged
	oddWindow uint16
	oddOffer  offer
	oddFlags  uint8
}

// start begins tracking at a flow's first segment.
func (c *connection) start(s *segment) State {
	sender, receiver := &c.peers[Original], &c.peers[Reply]
	if s.flags&vector.SYN != 0 {
		sender.open(s)
		if s.flags == vector.SYN {
			return SynSent
		}
	}
	// Picked up in mid-stream, where the window scale cannot be known.
	c.trust()
	sender.join(s)
	sender.progress |= awaitsAck
	receiver.end, receiver.maxEnd = s.ack, s.ack
	if s.flags&vector.RST != 0 {
		return Closed
	}
	return c.afterData(Established, sender, s)
}

// trust turns off the window checks.
func (c *connection) trust() { c.peers[Original].offer |= offerUnknown }

// isAnother reports whether a segment opens a new connection on the same ports.
func (c *connection) isAnother(d Direction, h *vector.TCP) bool {
	sender := &c.peers[d]
	return h.Flags()&significantFlags == vector.SYN && sender.maxWindow != 0 && (!sender.has(sentSYN) || sender.isn != h.Seq())
}

// doubtful reports whether, after an accepted segment, an end ought to be heard from soon.
func (c *connection) doubtful(state State, s *segment) bool {
	return state >= Established &&
		(c.peers[0].has(awaitsAck) || c.peers[1].has(awaitsAck) || s.window == 0 || s.flags&vector.RST != 0)
}

func (c *connection) track(state *State, d Direction, s *segment) Verdict {
	verdict := c.judge(state, d, s)
	if verdict == Accept {
		c.oddFlags = 0
	}
	return verdict
}

func (c *connection) judge(state *State, d Direction, s *segment) Verdict {
	sender, receiver := &c.peers[d&1], &c.peers[^d&1]
	switch {
	case s.flags == vector.SYN:
		return c.syn(state, d, s)
	case *state >= Closed && c.peers[Reply].maxWindow == 0: // reset unanswered, so nothing is in flight
		return OutOfState
	case s.flags == vector.SYN|vector.ACK:
		return c.synAck(state, d, s)
	case s.flags&vector.RST != 0:
		return c.reset(state, d, s)
	case *state == SynSent || *state == SynBoth:
		if d == Original || s.flags != vector.ACK {
			return OutOfState
		}
		// The server has an old connection on these ports, which the client is about to reset.
		c.oddFlags, c.oddNumber = vector.ACK, s.ack
		return Ignore
	}
	if sender.maxWindow == 0 {
		sender.join(s)
	}
	verdict := admit(sender, receiver, s)
	if verdict == Accept {
		*state = c.afterData(*state, sender, s)
	}
	return verdict
}

// afterData returns the state after an accepted ACK or FIN. Each side's FIN is followed on its own,
// so one that is sent twice does not close both.
func (c *connection) afterData(state State, sender *peer, s *segment) State {
	if s.flags&vector.FIN != 0 {
		sender.progress |= sentFIN
	}
	both, either := c.peers[0].progress&c.peers[1].progress, c.peers[0].progress|c.peers[1].progress
	switch {
	case state == Closed:
		return Closed
	case either&sentFIN == 0:
		if state == SynReceived && both&synAcked == 0 {
			return SynReceived
		}
		return Established
	case both&finAcked != 0:
		return TimeWait
	case both&sentFIN != 0:
		return LastAck
	case either&finAcked != 0:
		return HalfClosed
	}
	return FinWait
}

func (c *connection) syn(state *State, d Direction, s *segment) Verdict {
	switch {
	case *state >= TimeWait:
		return Reopen
	case *state == SynSent && d == Reply:
		c.peers[d].open(s)
		*state = SynBoth
		return Accept
	case *state <= SynBoth: // sent again; it does not extend the wait for an answer
		// A repeat may leave out data or options, and the answer still be to the first.
		if sender := &c.peers[d]; sender.isn != s.seq || before(sender.end, s.end) {
			c.reopen(d, s)
		} else {
			admit(sender, &c.peers[d^1], s)
		}
		return Ignore
	case d == Reply:
		return OutOfState
	}
	// The client may have restarted. If so, the server's answer will show it.
	c.oddFlags, c.oddNumber, c.oddWindow, c.oddOffer = vector.SYN, s.end, uint16(s.window), s.offer()
	return Ignore
}

// reopen starts one side afresh, but goes on trusting a connection that was trusted.
func (c *connection) reopen(d Direction, s *segment) {
	unknown := c.peers[d].offer & offerUnknown
	c.peers[d].open(s)
	c.peers[d].offer |= unknown
}

func (c *connection) answersOddSyn(d Direction, s *segment) bool {
	return d == Reply && c.oddFlags == vector.SYN && s.flags&vector.ACK != 0 && s.ack == c.oddNumber
}

func (c *connection) synAck(state *State, d Direction, s *segment) Verdict {
	next := *c // nothing may change unless the segment is accepted
	switch {
	case c.answersOddSyn(d, s):
		next = connection{}
		next.peers[Original] = peer{isn: s.ack - 1, end: s.ack, maxEnd: s.ack, progress: sentSYN,
			maxWindow: max(uint32(c.oddWindow), 1), offer: c.oddOffer}
		if c.peers[Original].has(sentSYN) && c.peers[Original].trusted() { // then it was trusted for being a capture, not for being picked up
			next.peers[Original].offer |= c.peers[Original].offer & offerUnknown
		}
	case *state >= SynReceived && d == Reply: // the client goes by the first answer
		c.oddFlags = 0
		if client := &c.peers[Original]; before(client.isn, s.ack) && !before(client.end, s.ack) {
			client.progress |= synAcked // which is news in a simultaneous open
		}
		return Ignore
	case *state > SynReceived, *state == SynSent && d == Original:
		return OutOfState
	}
	sender, receiver := &next.peers[d], &next.peers[d^1]
	if !sender.has(sentSYN) || sender.isn != s.seq {
		next.reopen(d, s)
	}
	verdict := admit(sender, receiver, s)
	if verdict == Accept {
		*c, *state = next, SynReceived
	}
	return verdict
}

func (c *connection) reset(state *State, d Direction, s *segment) Verdict {
	sender, receiver := &c.peers[d], &c.peers[d^1]
	switch {
	case *state == SynSent && d == Original && c.oddFlags == vector.ACK && s.seq == c.oddNumber:
		return Ignore // it resets the server's old connection, not this one
	case *state >= LastAck, c.answersOddSyn(d, s), *state >= Established && sender.maxWindow == 0:
		*state = Closed
		return Accept
	case *state == SynSent && d == Reply:
		return c.refuse(state, s)
	case unprovenReset(sender, receiver, s):
		return Accept // it shortens the timeout, and ends nothing
	}
	// After a SYN that was let through, what has been acknowledged may be of an older connection.
	checked := receiver.has(sentACK) && c.oddFlags != vector.SYN && (sender.offer|receiver.offer)&offerUnknown == 0
	if checked && before(s.seq, receiver.maxAck) {
		return StaleReset
	}
	// A reset that is in the window but not exact draws a challenge ACK (RFC 5961 §3.2), which must
	// find the connection still there.
	exact := !checked || *state == SynReceived || s.seq == receiver.maxAck || s.seq == sender.end
	if *state > Established { // once closing, a reset moves no bound
		sender, receiver = new(*sender), new(*receiver)
	}
	verdict := admit(sender, receiver, s)
	if verdict == Accept && exact {
		*state = Closed
	}
	return verdict
}

// refuse judges a reset that answers a SYN. Only its acknowledgement can be checked.
func (c *connection) refuse(state *State, s *segment) Verdict {
	client, server := c.peers[Original], peer{}
	server.join(s)
	verdict := admit(&server, &client, s)
	if verdict == Accept {
		*state = Refused
	}
	return verdict
}
