package differential

import (
	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

// stray adds a packet that is not the connection's next.
func (a *author) stray() {
	switch n := a.IntN(100); {
	case len(a.packets) == 0 || n < 70:
		a.add(a.forgery())
	case n < 85: // an old duplicate
		a.add(pick(a, a.packets...))
	case n < 99:
		a.errorAbout(pick(a, a.packets...))
	default:
		a.add(a.forgery().corrupted())
	}
}

// forgery returns a segment whose numbers are mostly at or beside the bounds that a tracker keeps.
func (a *author) forgery() packet {
	from := a.anySide()
	h, peer := &a.hosts[from], &a.hosts[from.other()]
	edge := peer.expects + peer.room()
	s := packets.Segment{
		Flags: pick(a, "A", "A", "A", "A", "PA", "PA", "R", "R", "RA", "RA", "FA", "S", "SA", a.anyFlags(), a.anyFlags()),
		Seq: pick(a, h.next, h.next, peer.expects, edge, edge, edge+peer.room(), edge+peer.room(), h.next-peer.room(),
			h.next+1<<30, a.Uint32(), 0) + a.nudge(),
		Ack: pick(a, h.expects, h.expects, h.expects, peer.next, peer.next+5000, peer.next-66000, peer.next-h.room(),
			a.Uint32(), 0) + a.nudge(),
		Window: pick(a, h.window, h.window, 0),
		Data:   pick(a, 0, 0, 0, 1, 200),
	}
	if a.chance(10) {
		block := sack(h.expects, peer.next+a.nudge())
		block.OptionData = append(block.OptionData, make([]byte, pick(a, 0, 0, 0, 3))...)
		s.Options = []layers.TCPOption{block}
	}
	return a.segment(from, s)
}

func (a *author) nudge() uint32 {
	return uint32(pick(a, 0, 0, 0, 0, 0, 1, -1, 2, -2, a.IntN(400)-200))
}

func (a *author) anyFlags() (flags string) {
	for _, flag := range "SFRAPUEC" {
		if a.chance(40) {
			flags += string(flag)
		}
	}
	return flags
}
