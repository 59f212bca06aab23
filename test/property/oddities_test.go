package property

import (
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

// oddity sends something other than a conversation's next packet, and leaves its numbers as they were.
func (g *generator) oddity(c *conversation, side int) {
	h := &c.hosts[side]
	saved := *h
	defer func() { h.IP, h.seq, h.ack = saved.IP, saved.seq, saved.ack }()
	next := func(data int) []byte { return c.frame(turn{side, "A"}, data) }
	switch g.IntN(12) {
	case 0:
		h.TTL = 1
		g.send(c, side, "last hop", next(0))
	case 1:
		h.DontFragment = g.IntN(2) == 0
		g.send(c, side, "over the MTU", next(1400))
	case 2:
		if h.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}; h.Six() {
			g.send(c, side, "with options", packets.Extended(next(20), layers.IPProtocolIPv6Destination, 1, 4, 0, 0, 0, 0))
		} else {
			g.send(c, side, "with options", next(20))
		}
	case 3, 4:
		if h.heard != nil {
			g.send(c, side, "error", h.Unreachable(h.heard))
		} else {
			g.send(c, side, "stray error", h.Unreachable(h.Reversed().UDP(nil)))
		}
	case 5:
		g.send(c, side, "fragment", g.fragments(h.IP, next(pick(g, 100, 2000)))...)
	case 6, 7:
		h.seq += pick[uint32](g, 0, 0, 1, 20000, 100_000, 1<<31)
		h.ack += pick[uint32](g, 0, 0, 1, 1<<32-100_000)
		flags := pick(g, "A", "A", "R", "RA", "S", "SA", "FA", "SF", "")
		g.send(c, side, "stray "+flags, c.frame(turn{side, flags}, 0))
	case 8:
		transport := 20
		if h.Six() {
			transport = 40
		}
		if c.proto == udp {
			g.send(c, side, "bad length", packets.Patched(next(8), transport+4, 0, pick[byte](g, 7, 17)))
		} else {
			g.send(c, side, "bad header length", packets.Patched(next(8), transport+12, pick[byte](g, 0x40, 0xf0)))
		}
	case 9:
		h.in = map[string]string{"lan": "wan", "wan": "lan"}[h.in]
		g.sendUnheard(c, side, "by the other interface", next(0))
		h.in = saved.in
	default:
		g.sendUnheard(c, side, "damaged", packets.Damaged(g.Rand, next(18)))
	}
}

// fragments cuts a frame in three, which may come in any order, twice, or not at all.
func (g *generator) fragments(ip packets.IP, frame []byte) (pieces [][]byte) {
	whole, err := packets.Decode(frame)
	if err != nil {
		panic(err)
	}
	idAt, size := 4, len(whole.Payload)/24*8
	if ip.Six() {
		idAt = 46
	}
	cuts := []int{0, size, 2 * size, len(whole.Payload)}
	for _, i := range pick(g, []int{0, 1, 2}, []int{0, 1, 2}, []int{2, 1, 0}, []int{1, 1, 2, 0}, []int{0, 0, 1, 2}, []int{0, 2}) {
		piece := packets.AsFragment(ip.Frame(whole.Proto, gopacket.Payload(whole.Payload[cuts[i]:cuts[i+1]])), cuts[i], i < 2)
		pieces = append(pieces, packets.Patched(piece, idAt, byte(len(g.made)>>8), byte(len(g.made))))
	}
	return pieces
}
