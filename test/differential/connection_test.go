package differential

import (
	"slices"

	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

// host is one end of a TCP connection.
type host struct {
	isn, next uint32
	expects   uint32 // of the other end
	window    uint16
	shift     uint8 // in force
	offers    []layers.TCPOption
}

func (h *host) room() uint32 { return uint32(h.window) << h.shift }

func (a *author) connection() {
	a.newHosts()
	switch n := a.IntN(100); {
	case n < 8: // the handshake went another way
		a.hosts[client].next++
		a.hosts[server].next++
		a.hear(client)
		a.hear(server)
	case n < 14:
		a.syn(client, "S")
		a.hear(server)
		a.send(server, packets.Segment{Flags: "RA", Ack: a.hosts[server].expects})
		a.stray()
		return
	case n < 18: // the client gives up
		a.syn(client, "S")
		a.say(client, "R", 0)
		a.stray()
		return
	case n < 26:
		a.simultaneousOpen()
	case n < 32: // the server still has an old connection
		old := a.Uint32()
		a.syn(client, "S")
		a.send(server, packets.Segment{Flags: "A", Seq: a.Uint32(), Ack: old, Window: 500})
		a.send(client, packets.Segment{Flags: "R", Seq: old})
		fallthrough
	default:
		a.handshake()
	}
	for range a.IntN(12) {
		pick(a, a.transfer, a.transfer, a.transfer, a.lossyTransfer, a.lossyTransfer, a.keepalive, a.zeroWindow, a.overshoot)(a.anySide())
	}
	pick(a, a.close, a.close, a.close, a.simultaneousClose, a.abort, a.abort, a.keepalive)(a.anySide())
	for range a.IntN(3) {
		a.stray()
	}
}

func (a *author) newHosts() {
	scaling := true
	for s := range a.hosts {
		h := host{
			// Many start just short of a point where unsigned or signed numbers wrap.
			isn:    pick(a, a.Uint32(), a.Uint32(), -a.Uint32N(5000), 1<<31-a.Uint32N(5000)),
			window: pick[uint16](a, 300, 1460, 8192, 29200, 65535),
			offers: []layers.TCPOption{option(layers.TCPOptionKindMSS, 5, 180)},
		}
		if a.chance(70) {
			h.offers = append(h.offers, option(layers.TCPOptionKindSACKPermitted, make([]byte, pick(a, 0, 0, 0, 0, 1))...))
		}
		if a.chance(50) {
			h.offers = append(h.offers, option(layers.TCPOptionKindNop), option(layers.TCPOptionKindTimestamps, make([]byte, 8)...))
		}
		offers := pick(a, 0, 1, 1, 1, 1, 1, 1, 2)
		for range offers {
			shift := pick[uint8](a, 0, 1, 2, 7, 7, 10, 14, 15, 200)
			h.offers, h.shift = append(h.offers, option(layers.TCPOptionKindWindowScale, shift)), min(shift, 14)
		}
		h.next, scaling = h.isn, scaling && offers > 0
		a.hosts[s] = h
	}
	if !scaling {
		a.hosts[client].shift, a.hosts[server].shift = 0, 0
	}
}

// send lets the router see a segment, perhaps after a stray one, and perhaps twice.
func (a *author) send(from side, s packets.Segment) {
	if a.chance(a.noise) {
		a.stray()
	}
	for range pick(a, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2) {
		a.add(a.segment(from, s))
	}
}

// compose returns a host's next segment.
func (a *author) compose(from side, flags string, data int) packets.Segment {
	h := &a.hosts[from]
	p := packet{Segment: packets.Segment{Flags: flags, Seq: h.next, Window: h.window, Data: data}}
	if p.has("A") {
		p.Ack = h.expects
	}
	h.next = p.end()
	return p.Segment
}

func (a *author) say(from side, flags string, data int) { a.send(from, a.compose(from, flags, data)) }

// hear lets a host receive all that the other has sent.
func (a *author) hear(s side) { a.hosts[s].expects = a.hosts[s.other()].next }

func (a *author) acknowledge(s side) {
	a.hear(s)
	a.say(s, "A", 0)
}

func (a *author) syn(from side, flags string) { a.synWithData(from, flags, 0) }

func (a *author) synWithData(from side, flags string, data int) {
	h := &a.hosts[from]
	h.next = h.isn
	s := a.compose(from, flags, data)
	s.Options = h.offers
	a.send(from, s)
}

func (a *author) handshake() {
	a.synWithData(client, pick(a, "S", "S", "SEC"), pick(a, 0, 0, 0, 0, 100))
	if a.chance(30) {
		a.hosts[client].next = a.hosts[client].isn + 1 // any data is turned down
	}
	a.hear(server)
	if next := a.hosts[client].next; a.chance(10) {
		a.syn(client, "S")
		a.hosts[client].next = next
	}
	a.syn(server, pick(a, "SA", "SAE"))
	if a.chance(10) { // it was lost beyond the router
		a.syn(client, "S")
		a.hear(server)
		a.syn(server, "SA")
	}
	a.acknowledge(client)
}

func (a *author) simultaneousOpen() {
	a.syn(client, "S")
	a.syn(server, "S")
	a.hear(client)
	a.hear(server)
	first := a.anySide()
	a.syn(first, "SA")
	a.syn(first.other(), "SA")
	a.say(first, "A", 0)
	a.say(first.other(), "A", 0)
}

// flight returns a few segments, which fit the receiver's window.
func (a *author) flight(from side) (flight []packets.Segment) {
	room := int(a.hosts[from.other()].room())
	for n := 1 + a.IntN(5); n > 0 && room > 0; n-- {
		data := min(room, pick(a, 1, 100, 536, 1400))
		flight, room = append(flight, a.compose(from, pick(a, "A", "A", "PA", "AE", "AC", "AU"), data)), room-data
	}
	return flight
}

func (a *author) transfer(from side) {
	flight := a.flight(from)
	if a.chance(25) {
		a.Shuffle(len(flight), func(i, j int) { flight[i], flight[j] = flight[j], flight[i] })
	}
	for _, s := range flight {
		a.send(from, s)
	}
	if a.chance(20) {
		a.hosts[from.other()].window = uint16(100 + a.IntN(65000))
	}
	a.acknowledge(from.other())
}

// lossyTransfer loses the first segment of a flight, on one side of the router or the other.
func (a *author) lossyTransfer(from side) {
	flight := a.flight(from)
	if a.chance(50) {
		a.send(from, flight[0])
	}
	for _, s := range flight[1:] {
		a.send(from, s)
		duplicate := a.compose(from.other(), "A", 0)
		duplicate.Options = []layers.TCPOption{sack(flight[1].Seq, s.Seq+uint32(s.Data))}
		a.send(from.other(), duplicate)
	}
	a.send(from, flight[0])
	a.acknowledge(from.other())
}

func (a *author) keepalive(from side) {
	probe := a.compose(from, "A", 0)
	probe.Seq, probe.Data = probe.Seq-1, a.IntN(2)
	a.send(from, probe)
	a.acknowledge(from.other())
}

func (a *author) zeroWindow(from side) {
	full := a.compose(from.other(), "A", 0)
	full.Window = 0
	a.send(from.other(), full)
	a.say(from, "A", 1)
	a.send(from.other(), full)
	a.acknowledge(from.other())
}

// overshoot sends two windows without waiting.
func (a *author) overshoot(from side) {
	for _, s := range slices.Concat(a.flight(from), a.flight(from)) {
		a.send(from, s)
	}
	a.acknowledge(from.other())
}

func (a *author) close(first side) {
	a.say(first, "FA", pick(a, 0, 0, 50))
	a.hear(first.other())
	for range a.IntN(3) {
		pick(a, a.transfer, a.acknowledge)(first.other())
	}
	if a.chance(15) {
		a.abort(a.anySide())
		return
	}
	a.say(first.other(), "FA", 0)
	a.acknowledge(first)
}

func (a *author) simultaneousClose(first side) {
	a.say(first, "FA", 0)
	a.say(first.other(), "FA", 0)
	a.acknowledge(first)
	a.acknowledge(first.other())
}

func (a *author) abort(from side) {
	if a.chance(40) {
		a.say(from, "PA", 50)
	}
	a.say(from, pick(a, "R", "RA"), 0)
	if a.chance(40) { // it crossed the reset
		a.say(from.other(), "A", 20)
	}
}
