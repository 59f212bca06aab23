package neighbor

import (
	"net/netip"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// Host is another IP stack on some of the links. A feature that has one shares it with each build.
// It gets every sound message that we do not answer, and we learn from those too.
type Host struct {
	// Way leads to the node that takes the messages.
	Way dataplane.Target
	// On reports whether it is on a link, and Answers whether it speaks for an address there.
	On      func(vector.Interface) bool
	Answers func(vector.Interface, netip.Addr) bool
	// Fixed is the neighbours that it never asks for. Ours come first.
	Fixed []Fixed
}

// Fixed is a neighbour whose MAC is given.
type Fixed struct {
	Interface vector.Interface
	Addr      netip.Addr
	MAC       vector.MAC
}

func (h *Host) on(i vector.Interface) bool { return h.On != nil && h.On(i) }

func (h *Host) answers(i vector.Interface, addr netip.Addr) bool {
	return h.on(i) && h.Answers(i, addr)
}

// learn also keeps the answers to the host's questions, so that we know the neighbours that it does.
func (d *Directory) learn(link *iface.Link, addr netip.Addr, mac vector.MAC, how evidence, now int64) {
	if how == answer && d.host.on(link.ID) {
		if index, _ := d.learned.find(keyOf(link.Epoch, addr)); index < 0 {
			d.learned.create(link, addr)
		}
	}
	d.learned.learn(link, addr, mac, how, now)
}
