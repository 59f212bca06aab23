package tunnel

import (
	"weft/dataplane"
	"weft/nodes/checksum"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// The edges of a node that takes tunnels' packets.
const (
	Decapsulated dataplane.Edge = iota
	NotOurs
	Malformed
	BadChecksum
	congestion
	// OwnEdges is the first that a kind of tunnel can have for itself.
	OwnEdges
)

// AddInput adds the node that takes a kind's packets from those for the router, and passes on the rest.
func (k *Kind) AddInput(g *dataplane.Graph, v ip.Version, rank dataplane.Rank, spec dataplane.Spec) {
	if !k.Over(v) {
		return
	}
	spec.Name = k.name + [...]string{"4", "6"}[v] + "-input"
	spec.Edges = append([]dataplane.Target{
		Decapsulated: dataplane.Along(iface.Arriving(), 0),
		NotOurs:      dataplane.Along(v.Delivered(), rank),
		Malformed:    dataplane.Drop("malformed tunnel header"),
		BadChecksum:  dataplane.Drop("bad tunnel checksum"),
		congestion:   dataplane.Drop("congestion mark on a packet without ECN"),
	}, spec.Edges...)
	g.Add(spec)
	g.Join(v.Delivered(), rank, spec.Name)
}

// Class returns the DSCP and the ECN field of row r.
func Class(b *dataplane.Batch, r dataplane.Row) uint8 { return trafficClass(b.IP4(r)[:]) }

// Unwrap makes row r the frame at a position within it, as received by the tunnel. The class is
// that of the outer header.
func (t *Tunnel) Unwrap(b *dataplane.Batch, r dataplane.Row, frame uint32, class uint8) dataplane.Edge {
	b.Start[r], b.In[r], b.VRF[r], b.Flags[r] = frame, t.ID, 0, b.Flags[r]&vector.Captured
	if class&capable1 != 0 && !passOnMark(b.Frame(r), class&congested) {
		return congestion
	}
	return Decapsulated
}

// FinishInner completes the TCP or UDP checksum of the frame at a position within row r, which a
// sender on this machine may have left to its device.
func FinishInner(b *dataplane.Batch, r dataplane.Row, frame uint32) {
	outer := b.Get(r)
	b.Start[r] = frame
	checksum.FinishFrame(b, r)
	b.Set(r, &outer)
}

// Arrived is false if row r is only a piece of a packet, or has a routing header that leads on.
func Arrived(b *dataplane.Batch, r dataplane.Row) bool {
	flags := b.Flags[r]
	return flags&(vector.Fragment|vector.NoTransport) == 0 &&
		(flags&vector.Six == 0 || b.L4[r] == b.L3[r]+vector.IP6Len || vector.WalkExtensions(b.Datagram(r)).FinalDst == vector.IP6Dst)
}
