package differential

// difference is a case in which weft departs from Linux on purpose.
type difference struct {
	name string // as in docs/tracking.md
	// holds is true of the step at which the trackers part, though it may not show until later.
	holds func(*step) bool
	// mends says that the comparison goes on if the next packet leaves both in the same stage of a handshake.
	mends bool
}

func differences() []difference {
	return []difference{
		{name: "Checksums", holds: unverifiedChecksum},
		{name: "Obsolete queries", holds: obsoleteQuery},
		{name: "Echo codes", holds: echoCode},
		{name: "Another SYN", holds: anotherSYN},
		{name: "False answers", holds: falseAnswer},
		{name: "Unfinished handshakes", holds: unfinishedHandshake},
		{name: "Old connections", holds: oldConnection, mends: true},
		{name: "Forgotten SYN", holds: forgottenSYN},
		{name: "Overshooting twice", holds: secondOvershoot},
		{name: "Unchecked resets", holds: exemptReset},
		{name: "Unchecked ACK", holds: exemptACK},
		{name: "Resets after data", holds: resetAfterData},
		{name: "Resets after one FIN", holds: resetAfterOneFIN},
		{name: "Resets after pickup", holds: resetAfterPickup},
		{name: "Unanswered flows", holds: resetUnanswered},
		{name: "SYN after a reset", holds: synAfterReset, mends: true},
		{name: "Counting FINs", holds: countedFINs},
		{name: "Denied SYN", holds: deniedSYN},
		{name: "Handshake after pickup", holds: handshakeAfterPickup},
	}
}

func recognise(s *step) *difference {
	for _, d := range differences() {
		if d.holds(s) {
			return &d
		}
	}
	return nil
}

func unverifiedChecksum(s *step) bool {
	return s.corrupt && s.kind != icmpError && s.weft.passed && !s.linux.passed
}

func obsoleteQuery(s *step) bool {
	return s.kind == oldQuery && s.from == client && !s.weft.passed && s.linux.passed
}

func echoCode(s *step) bool { return s.kind == codedAnswer && s.weft.passed && !s.linux.passed }

// anotherSYN is a side's second initial number in one handshake. Both follow a client to a higher
// one while it is unanswered, and neither follows a server that has already answered.
func anotherSYN(s *step) bool {
	was := s.last.weft.state
	if !was.opening() || !s.has("S") {
		return false
	}
	switch first := s.opener(s.from); {
	case first == nil || first.Seq == s.Seq:
		return false
	case was == synSent:
		return s.is("S") && s.weft.passed && s.weftUnmoved() && !before(first.end(), s.end())
	case was == synBoth:
		return s.weft.passed
	}
	return was == synReceived && s.from == client && s.is("SA") && s.weftUnmoved()
}

// falseAnswer is a first answer that neither accepts, but whose numbers Linux keeps.
func falseAnswer(s *step) bool {
	return s.from == server && (s.is("SA") || s.is("RA")) && s.last.weft.state == synSent && s.weftUnmoved() && s.agreed()
}

func unfinishedHandshake(s *step) bool {
	if !s.is("A") || s.last.weft.state != synReceived || !s.weft.passed || !s.linux.passed {
		return false
	}
	if s.acknowledged(client) && s.acknowledged(server) {
		return s.from == server && s.weft.state == established && s.linuxUnmoved()
	}
	return s.weftUnmoved() && s.linux.state == established
}

// oldConnection is the reset that answers a bare ACK, which answered a SYN.
func oldConnection(s *step) bool {
	ack := s.latest(func(e *step) bool { return e.from == server && e.is("A") })
	return s.has("R") && s.from == client && ack != nil && s.Seq == ack.Ack && s.weft == outcome{true, synSent} && !s.agreed()
}

// forgottenSYN is an answer to a SYN on an open connection, or a reset after one, when an invalid FIN
// or reset has come between.
func forgottenSYN(s *step) bool {
	syn := s.pendingSYN()
	if syn == nil || !s.weft.passed || s.agreed() || !s.has("R") && (!s.is("SA") || s.Ack != syn.end()) {
		return false
	}
	for e := s.last; e != syn; e = e.last {
		if !e.linux.passed && (e.is("FA") || e.is("R") || e.is("RA")) {
			return true
		}
	}
	return false
}

// secondOvershoot is a segment past the window that ends short of one sent before.
func secondOvershoot(s *step) bool {
	return s.kind == tcp && !s.has("S") && s.weft.passed && !s.heeded && s.agreed() && s.weftUnmoved() &&
		s.follows(func(e *step) bool { return e.from == s.from && !e.has("S") && before(s.end(), e.end()) }) && s.beyondEdge()
}

// exemptReset is a reset that Linux spares its checks, as a likely answer to the last segment.
func exemptReset(s *step) bool {
	if !s.has("R") || !s.weftUnmoved() || !s.linux.passed || s.agreed() {
		return false
	}
	ends := func(flags string, at uint32) bool {
		return s.follows(func(e *step) bool { return e.is(flags) && e.end() == at })
	}
	was := s.last.weft.state
	return s.from == server && s.is("R") && ends("S", s.Ack) || // though it has no ACK flag
		was.opening() && (s.Seq == 0 || ends("A", s.Ack)) || was == synBoth && s.Ack == 0 || was == synSent && ends("S", s.highestAck()-1)
}

// exemptACK is the server's first ACK after a SYN in last-ack, which Linux passes as a challenge ACK.
func exemptACK(s *step) bool {
	return s.from == server && s.is("A") && s.pendingSYN() != nil && s.last.linux.state == lastAck &&
		s.linux == outcome{true, lastAck} && !s.heeded
}

// resetAfterData is a reset at the end of the sender's highest segment but not of the last one, or the reverse.
func resetAfterData(s *step) bool {
	endsHere := func(e *step) bool { return e.from == s.from && e.end() == s.Seq }
	if !s.has("R") || s.last.weft.state != established || !s.weft.passed || !s.linux.passed || !s.follows(endsHere) {
		return false
	}
	return s.weft.state == closed && s.linuxUnmoved() ||
		s.linux.state == closed && s.weftUnmoved() && s.follows(func(e *step) bool { return e.from == s.from && before(s.Seq, e.end()) })
}

func resetAfterOneFIN(s *step) bool {
	return s.has("R") && s.last.weft.state.in(finWait, halfClosed) && s.weftUnmoved() && s.linux == outcome{true, closed}
}

func resetAfterPickup(s *step) bool {
	return s.has("R") && s.pickedUp() && s.weft == outcome{true, closed} && s.linux.state == established
}

// resetUnanswered is what follows a reset that came before any answer.
func resetUnanswered(s *step) bool {
	answered := s.follows(func(e *step) bool {
		return e.weft.state.in(synBoth, synReceived) || e.from == server && (e.is("A") || e.is("FA")) && e.weft.state != synSent
	})
	if was := s.last.weft.state; was != refused && (was != closed || answered) || !s.weftUnmoved() {
		return false
	}
	if s.kind == icmpError {
		return s.weft.passed && !s.linux.passed
	}
	return !s.weft.passed && s.linux.passed && (s.linux.state == closed || s.from == client && s.is("A"))
}

func synAfterReset(s *step) bool {
	return s.is("S") && s.from == client && s.last.linux.state == closed && s.weft == outcome{true, synSent} && s.linux == outcome{true, closed}
}

// countedFINs is a SYN when just one of the trackers holds that both FINs have been acknowledged.
func countedFINs(s *step) bool {
	w, l := s.last.weft.state, s.last.linux.state
	return s.is("S") && w.closing() && l.closing() && (w == timeWait) != (l == timeWait) && s.weft.passed == s.linux.passed && !s.agreed()
}

func deniedSYN(s *step) bool {
	return s.is("S") && s.from == server && s.weft == outcome{false, timeWait} && s.linux == outcome{false, none}
}

// handshakeAfterPickup is the answer that starts a picked-up flow over.
func handshakeAfterPickup(s *step) bool {
	return s.is("SA") && s.pickedUp() && s.weft.state == synReceived && s.agreed()
}
