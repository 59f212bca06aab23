package bridge

import (
	"weft/dataplane"
	"weft/vector"
)

// reserved reports whether a group address is one of 01:80:c2:00:00:01 to 0f, which IEEE 802.1Q
// keeps to one link. That of spanning tree, 00, passes: other bridges can then find loops through
// this one, which runs none.
func reserved(mac *vector.MAC) bool {
	return [5]byte(mac[:]) == [5]byte{0x01, 0x80, 0xc2} && mac[5]-1 < 0x0f
}

func (n *input) floodGroup(b *dataplane.Batch, r dataplane.Row, in *port) dataplane.Edge {
	if reserved(b.Ethernet(r).Dst()) {
		return linkLocal
	}
	router := in.bridge.router
	if router == b.In[r] || router != 0 && !(*n.topology.links.ByID.At(router)).Usable() {
		router = 0
	}
	return n.flood(b, r, in, router, in.bridge.flood != 0)
}

func (n *input) floodUnknown(b *dataplane.Batch, r dataplane.Row, in *port) dataplane.Edge {
	return n.flood(b, r, in, 0, in.bridge.floodUnknown != 0)
}

// flood sends a row to the router, if one is given, and perhaps to the other ports. The first gets
// the frame itself, and the rest get copies.
func (n *input) flood(b *dataplane.Batch, r dataplane.Row, in *port, router vector.Interface, toPorts bool) dataplane.Edge {
	none, first, ports := nowhereToFlood, router, in.bridge.usable
	if !toPorts {
		none, ports = notFlooded, nil
	}
	for _, id := range ports {
		switch out := n.ports.At(id); {
		case out.horizon == in.horizon:
		case wireLength(b, r) > out.longest:
			none = tooLong
		case first == 0:
			first = id
		case !copyTo(b, r, id):
			return noRoom
		}
	}
	if b.Out[r] = first; first == 0 {
		return none
	}
	return n.ports.At(first).edge
}

func copyTo(b *dataplane.Batch, r dataplane.Row, out vector.Interface) bool {
	p := b.Emit(later, len(b.Frame(r)))
	if p == nil {
		return false
	}
	copy(b.Bytes(p.Start, p.End), b.Frame(r))
	p.L3, p.Cut, p.Time, p.In, p.Out, p.Flags = p.Start+vector.EthernetLen, b.Cut[r], b.Time[r], b.In[r], out, b.Flags[r]
	return true
}
