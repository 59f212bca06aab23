package conntrack

import (
	"encoding/binary"

	"weft/vector"
)

// A SYN proxy has answered the client before the server is asked, with a sequence number and
// options of its own. The flow is tracked as the server sees it, and segments are converted between
// that view and the client's.

// ProxyShift is the window scale that a proxy offers.
const ProxyShift = 7

// Splice marks a flow, just opened by its SYN, as one whose client was answered from the given number.
func (t *Table) Splice(id ID, cookie uint32) {
	t.Flow(id).flags |= proxied
	t.cookies.Items[id] = cookie
	t.grade(id, t.Flow(id))
}

// Proxied reports whether the flow has been spliced.
func (f *Flow) Proxied() bool { return f.has(proxied) }

// Greeting is what a SYN says.
type Greeting struct {
	Seq           uint32
	Window        uint16
	Shift         uint8
	Scaling, SACK bool
}

// GreetingOf reads the SYN in row r, whose header is whole.
func GreetingOf(v *vector.Vector, r vector.Row) Greeting {
	s := segmentOf(v, r)
	o := s.offer()
	return Greeting{s.seq, uint16(s.window), uint8(o & offeredShift), o&offeredScaling != 0, o&offeredSACK != 0}
}

// splice is what the two views of a connection differ by. Each shift is by the side that sends a
// window, and then by the side that reads it.
type splice struct {
	delta  uint32 // added to the server's numbers
	shifts [2][2]uint8
	sack   bool
}

func (t *Table) spliceOf(id ID) (s splice) {
	client, server := &t.details.Items[id].tcp.peers[Original], &t.details.Items[id].tcp.peers[Reply]
	s.delta, s.sack = t.cookies.Items[id]-server.isn, server.offer&offeredSACK != 0
	if client.offer&offeredScaling != 0 {
		s.shifts[Original][Original], s.shifts[Reply][Original] = uint8(client.offer&offeredShift), ProxyShift
		if server.offer&offeredScaling != 0 {
			s.shifts[Original][Reply], s.shifts[Reply][Reply] = s.shifts[Original][Original], uint8(server.offer&offeredShift)
		}
	}
	return s
}

// rescale converts the window of a segment that goes one way.
func (s *splice) rescale(h *vector.TCP, d Direction) vector.Change {
	window := uint32(h.Window()) << s.shifts[d][d] >> s.shifts[d][d^1]
	return vector.Replace16(h[vector.TCPWindow:], uint16(min(window, 0xffff)))
}

// toServer converts a client's segment.
func (s *splice) toServer(v *vector.Vector, r vector.Row) {
	h, options := v.TCP(r), v.TCPOptions(r)
	if h.Flags()&vector.ACK == 0 {
		return
	}
	change := vector.Replace32(h[vector.TCPAck:], h.Ack()-s.delta) + s.rescale(h, Original)
	from, to, found := vector.FindTCPOption(options, vector.OptionSACK)
	for at := from - 2; found && !s.sack && at < to; at++ {
		change += vector.Overwrite(options, at, []byte{vector.OptionPad})
	}
	for at := from; s.sack && at+4 <= to; at += 4 {
		var edge [4]byte
		binary.BigEndian.PutUint32(edge[:], binary.BigEndian.Uint32(options[at:])-s.delta)
		change += vector.Overwrite(options, at, edge[:])
	}
	change.Mend(h[vector.TCPChecksum:])
}

// Step is what a proxy has to do about a segment.
type Step uint8

// The steps.
const (
	// Relay needs nothing more.
	Relay Step = iota
	// AskAgain means that the client has spoken while the server has not answered.
	AskAgain
	// Join means that the server has answered, and both ends await an ACK.
	Join
	// ResetOld means that the server has answered from an older connection, and awaits a reset.
	ResetOld
)

// TrackProxied is [Table.Track] for a spliced flow. It converts a segment that is to be relayed.
func (t *Table) TrackProxied(l *Lookup, v *vector.Vector, r vector.Row) (Verdict, Step) {
	id, h := l.Flow[r], v.TCP(r)
	f, c := t.Flow(id), &t.details.Items[id].tcp
	d, flags := l.Direction(r, f), h.Flags()&significantFlags
	switch {
	case f.state == SynSent:
		return t.trackUnanswered(l, v, r)
	case d == Reply:
	case flags == vector.SYN && f.state < TimeWait && h.Seq() == c.peers[Original].isn:
		return OutOfState, Relay // a late copy of the one that the proxy has answered
	default:
		new(t.spliceOf(id)).toServer(v, r)
	}
	restarted := flags == vector.SYN|vector.ACK && c.answersOddSyn(d, new(segmentOf(v, r)))
	verdict := t.Track(l, v, r)
	switch s := t.spliceOf(id); {
	case verdict > Ignore || d == Original:
	case restarted: // the server has taken a SYN from the client itself
		f.flags &^= proxied
		t.grade(id, f)
	case flags == vector.SYN|vector.ACK:
		return verdict, Join
	default:
		(vector.Replace32(h[vector.TCPSeq:], h.Seq()+s.delta) + s.rescale(h, Reply)).Mend(h[vector.TCPChecksum:])
	}
	return verdict, Relay
}

// trackUnanswered acts as the client would in SYN-SENT. The client is past that, and can check nothing.
func (t *Table) trackUnanswered(l *Lookup, v *vector.Vector, r vector.Row) (Verdict, Step) {
	id, h := l.Flow[r], v.TCP(r)
	d, flags := l.Direction(r, t.Flow(id)), h.Flags()&significantFlags
	answers := flags&vector.ACK != 0 && h.Ack() == t.details.Items[id].tcp.peers[Original].isn+1
	switch {
	case d == Original && flags&vector.RST == 0:
		return Ignore, AskAgain
	case d == Original: // what it acknowledges is the proxy's alone
		vector.Replace32(h[vector.TCPAck:], 0).Mend(h[vector.TCPChecksum:])
		return t.Track(l, v, r), Relay
	case !answers && flags == vector.ACK:
		return t.Track(l, v, r), ResetOld
	case !answers || flags&(vector.SYN|vector.RST) == 0:
		return OutOfState, Relay
	}
	verdict := t.Track(l, v, r)
	if verdict == Accept && flags&vector.SYN != 0 {
		return verdict, Join
	}
	// A refusal, which the client is to take for a reset.
	vector.Replace32(h[vector.TCPSeq:], t.cookies.Items[id]+1).Mend(h[vector.TCPChecksum:])
	return verdict, Relay
}

// Handshake returns what the client of a spliced flow said in its SYN, and the number that it was answered from.
func (t *Table) Handshake(id ID) (client Greeting, cookie uint32) {
	p := &t.details.Items[id].tcp.peers[Original]
	return Greeting{
		Seq: p.isn, Window: uint16(min(p.maxWindow, 0xffff)), Shift: uint8(p.offer & offeredShift),
		Scaling: p.offer&offeredScaling != 0, SACK: p.offer&offeredSACK != 0,
	}, t.cookies.Items[id]
}

// Unsplice gives the segment in row r, if it has been relayed from a spliced flow's server, that server's number back.
func (t *Table) Unsplice(l *Lookup, v *vector.Vector, r vector.Row) {
	if f, h := t.Flow(l.Flow[r]), v.TCP(r); f.has(proxied) && l.Direction(r, f) == Reply {
		vector.Replace32(h[vector.TCPSeq:], h.Seq()-t.spliceOf(l.Flow[r]).delta).Mend(h[vector.TCPChecksum:])
	}
}

// UnspliceQuote gives the ICMP error in row r, if it is about a segment of a spliced flow's server,
// the number that the server knows that segment by.
func (t *Table) UnspliceQuote(l *Lookup, v *vector.Vector, r vector.Row) {
	if f := t.Flow(l.Flow[r]); f.has(proxied) && l.Direction(r, f) == Reply {
		quote, _ := v.Quote(r)
		seq := quote.Transport[vector.TCPSeq:]
		vector.Replace32(seq, binary.BigEndian.Uint32(seq)-t.spliceOf(l.Flow[r]).delta).Mend(v.ICMP(r)[vector.ICMPChecksum:])
	}
}
