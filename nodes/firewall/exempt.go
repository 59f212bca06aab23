package firewall

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// mayBeExempt is false for what is merely passing through.
func mayBeExempt(b *dataplane.Batch, r dataplane.Row) bool {
	return b.In[r] == vector.Local || b.Out[r] == vector.Local || b.Out[r] == iface.Nowhere
}

// exempt reports whether row r passes whatever the rules: it is the router's own, or goes nowhere,
// or is something that the router needs in order to stay on the network.
func exempt(b *dataplane.Batch, r dataplane.Row) bool {
	if b.In[r] == vector.Local || b.Out[r] == iface.Nowhere {
		return true
	}
	flags := b.Flags[r]
	if b.Out[r] != vector.Local || flags&vector.NoTransport != 0 || !b.TransportWhole(r) {
		return false
	}
	six := flags&vector.Six != 0
	switch b.Proto[r] {
	case vector.ProtoICMP6: // MLD and neighbour discovery, redirects aside
		t := b.ICMP(r).Type()
		return six && (t >= vector.ICMP6ListenerQuery && t <= vector.ICMP6NeighborAdvert || t == vector.ICMP6ListenerReport2)
	case vector.ProtoUDP: // from a DHCP server to a client
		src, dst := b.UDP(r).SrcPort(), b.UDP(r).DstPort()
		return !six && src == 67 && dst == 68 || six && src == 547 && dst == 546
	}
	return false
}
