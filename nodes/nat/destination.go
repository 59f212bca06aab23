package nat

import (
	"bytes"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/prefix"
)

// gateway is what the nodes share in one build.
type gateway struct {
	*pool
	running  *control.Running
	router   *ip.Router
	outerVRF vector.PerInterface[bool] // it shares its VRF with an outside interface
	inside   ip.Region
	mss      vector.PerInterface[uint16] // the most that a SYN may offer, by outside interface
	hairpins []hairpinned                // by worker
}

const straight, badError dataplane.Edge = 1, 2

func (g *gateway) destinationSpec() dataplane.Spec {
	return dataplane.Spec{
		Name: "nat44-destination",
		Help: "Gives packets for a mapped outside endpoint their inside one.",
		Edges: []dataplane.Target{
			dataplane.Along(ip.V4.Received(), ip.RankDestinationNAT),
			straight: dataplane.Drop("addressed straight to the inside"), badError: dataplane.Drop(unfitReason),
		},
		Describe: describeTranslation,
		New: func(*dataplane.Setup) (dataplane.Node, error) {
			return dataplane.Node{Process: (&destination{gateway: g}).process}, nil
		},
	}
}

type destination struct {
	*gateway
	batch   prefix.Batch
	places  [vector.Size]uint32 // of each row's address in the list, from 1
	ports   [vector.Size]mappingID
	insides [vector.Size]vector.Endpoint
}

func (n *destination) process(b *dataplane.Batch, rows []dataplane.Row) {
	for len(rows) > 0 {
		in := b.In[rows[0]]
		count, _ := vector.Tally(&b.Vector, rows, &b.In, in)
		if *n.boundary.At(in) != track.Inside && *n.outerVRF.At(in) {
			n.translate(b, rows[:count], in)
		}
		rows = rows[count:]
	}
}

func (n *destination) translate(b *dataplane.Batch, rows []dataplane.Row, in vector.Interface) {
	n.table.Lookup(&n.batch, b.Memory(vector.IP4Dst), &b.L3, rows, &n.places)
	for _, r := range rows {
		if n.insides[r], n.ports[r] = 0, 0; n.places[r] != 0 {
			n.insides[r], n.ports[r] = n.list[n.places[r]-1].locate(b, r)
		}
	}
	for _, r := range rows { // apart, so that the cache misses overlap
		if id := n.ports[r]; id != 0 {
			n.insides[r] = n.insideOf(id)
		}
	}
	if n.tabled {
		n.enterVRFs(b, rows)
	}
	for _, r := range b.SieveTranslate(rows, vector.Destination, &n.insides, &b.Spare) {
		switch {
		case n.insides[r] == 0:
			if *n.boundary.At(in) == track.Outside && n.inside.Has(b.VRF[r], b.IP4(r).Address(vector.Destination)) {
				b.Next[r] = straight
			}
		case isError(b, r) && !mayCross(b, r):
			b.Next[r] = badError
		default:
			b.Translate(r, vector.Destination, n.insides[r])
			clampMSS(b, r, *n.mss.At(in))
		}
	}
}

// enterVRFs has the rows that are to be translated routed in the VRF of their inside host.
func (n *destination) enterVRFs(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		if inside := n.insides[r]; inside != 0 {
			b.VRF[r], n.insides[r] = inside.VRF(), inside.In(0)
		}
	}
}

func describeTranslation(p *vector.Packet) string {
	if p.Flags&vector.Translated == 0 {
		return ""
	}
	return "translated"
}

// locate returns the inside endpoint that a static mapping gives row r, which is for this address,
// or else where its dynamic mapping would be. Both may be 0.
func (e *externalAddress) locate(b *dataplane.Batch, r dataplane.Row) (vector.Endpoint, mappingID) {
	proto, header, side := b.Proto[r], (*[8]byte)(b.UDP(r)), vector.Destination
	if b.L4[r]+uint32(len(header)) > b.End[r] && (proto == vector.ProtoICMP || vector.HasPorts(proto)) {
		return 0, 0
	}
	ours := true
	if proto == vector.ProtoICMP {
		// An identifier belongs to the side that asks, so a query from outside has nothing to do with ours.
		if ours = header[0] == vector.ICMPEchoReply || header[0] == vector.ICMPTimestampReply; isError(b, r) {
			quote, ok := b.Quote(r)
			if !ok || !bytes.Equal(quote.Src, b.IP4(r).Dst()[:]) {
				return 0, 0
			}
			proto, header, side = quote.Proto, quote.Transport, vector.Source
			ours = proto != vector.ProtoICMP || header[0] == vector.ICMPEcho || header[0] == vector.ICMPTimestamp
		}
	}
	port, s := vector.Port(header, proto, side), spaceOf(proto)
	if inside := e.static(port, proto); inside != 0 || !e.dynamic || s == spaces || !ours {
		return inside, 0
	}
	return 0, newMappingID(e.slot, s, port)
}
