package lcp

import (
	"time"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

const fromHostNode = "lcp-from-host"

func inputSpec(p *pairing) dataplane.Spec {
	return dataplane.Spec{
		Name: "lcp-input", Kind: dataplane.Input, Incidental: true,
		Help:  "Receives what Linux sends by the paired taps.",
		Edges: []dataplane.Target{dataplane.To(fromHostNode)},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			var pairs []*pair
			for _, pair := range p.pairs {
				if pair.tap != nil && s.Worker == 0 {
					pair.tap.ReceiveOn(s)
					pairs = append(pairs, pair)
				}
			}
			first := 0
			return dataplane.Node{Poll: func(b *dataplane.Batch) {
				if first++; first >= len(pairs) { // so that a busy one cannot starve the rest
					first = 0
				}
				for _, part := range [...][]*pair{pairs[first:], pairs[:first]} {
					for _, pair := range part {
						pair.tap.Receive(b, pair.link.ID)
					}
				}
			}}, nil
		},
	}
}

const (
	asItIs  dataplane.Edge = iota
	tracked                // the first of a pair
	_
	early
	foreign
	tagged
	malformed
	unrouted
	insideAddress
)

// A packet can overtake the news of its source address, so it waits for that a little.
const grace, maxEarly = int64(500 * time.Millisecond), 256

func fromHostSpec(p *pairing, router *ip.Router, judged bool, boundary *track.Boundary) dataplane.Spec {
	out, inside := dataplane.To(iface.AnyOutput), ip.Region{}
	if boundary != nil {
		inside = boundary.Region(router)
	}
	edges := []dataplane.Target{
		asItIs: out, tracked: out, tracked + 1: out,
		early:         dataplane.Hold(),
		foreign:       dataplane.Drop("Linux may not forward: the source is not its own"),
		tagged:        dataplane.Drop("tagged by Linux; pair a sub-interface instead"),
		malformed:     dataplane.Drop("malformed packet"),
		unrouted:      dataplane.Drop("interface is down, or does not route"),
		insideAddress: dataplane.Drop("would take an inside address out"),
	}
	if judged {
		copy(edges[tracked:], ip.Onward(ip.RankDestinationNAT))
	}
	return dataplane.Spec{
		Name:  fromHostNode,
		Help:  "Lets out what Linux sends in its own name, with its Ethernet header, and has it tracked so that replies pass.",
		Edges: edges, Holds: maxEarly,
		New: func(*dataplane.Setup) (dataplane.Node, error) {
			n := &fromHost{pairing: p, router: router, judged: judged, boundary: boundary, inside: inside, releaseAt: 1} // an earlier plan may have held some
			return dataplane.Node{Process: n.process, Tick: n.tick}, nil
		},
	}
}

type fromHost struct {
	*pairing
	router    *ip.Router
	judged    bool
	boundary  *track.Boundary // nil without a NAT
	inside    ip.Region
	releaseAt int64 // 0 if nothing is held
}

func (n *fromHost) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		if b.Next[r] = n.sort(b, r); b.Next[r] != early {
			b.In[r], b.Out[r], b.VRF[r] = vector.Local, b.In[r], n.router.VRF(b.In[r])
		} else if n.releaseAt == 0 {
			n.releaseAt = b.Now + grace
		}
	}
}

func (n *fromHost) tick(b *dataplane.Batch) {
	if n.releaseAt != 0 && b.Now >= n.releaseAt {
		n.releaseAt = 0
		b.Release()
	}
}

func (n *fromHost) sort(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	pair, h := *n.byID.At(b.In[r]), b.Ethernet(r)
	if pair == nil || !routed(pair.link) {
		return unrouted
	} else if len(b.Frame(r)) < vector.EthernetLen {
		return malformed
	}
	var pieces vector.Flags
	switch b.L3[r] = b.Start[r] + vector.EthernetLen; h.Type() {
	case vector.TypeIP4:
		if !locate4(b, r) {
			return malformed
		}
		b.End[r], pieces = b.L3[r]+b.IP4(r).Length(), b.IP4(r).FragmentFlags()
	case vector.TypeIP6:
		if len(b.Datagram(r)) < vector.IP6Len {
			return malformed
		}
		e := vector.WalkExtensions(b.Datagram(r))
		b.L4[r], b.Proto[r], b.Flags[r], pieces = b.L3[r]+e.L4, e.Proto, vector.Six, e.Flags
	case vector.TypeVLAN, vector.TypeQinQ:
		return tagged
	default:
		return asItIs
	}
	src, dst := b.Addresses(r)
	switch own := n.owners.isSource(src) || src.IsUnspecified() || src.Is6() && src.IsLinkLocalUnicast(); {
	case !own && b.Now-b.Time[r] < grace:
		return early
	case !own:
		return foreign
	case n.boundary != nil && *n.boundary.At(b.In[r]) == track.Outside && src.Is4() && n.inside.Has(n.router.VRF(b.In[r]), vector.Number4(src)):
		return insideAddress // multicasts and later fragments do not pass the NAT
	case !n.judged || h.Dst().Group() || !ip.Unicast(src) || !ip.Unicast(dst) || pieces&vector.NoTransport != 0:
		return asItIs
	}
	// A first fragment opens its flow as if it were the whole datagram, cut short.
	if present := b.End[r] - b.L4[r]; pieces&vector.Fragment != 0 && b.Proto[r] == vector.ProtoUDP {
		b.Cut[r] = max(b.UDP(r).Length(), present) - present
	}
	b.Flags[r], b.Hop[r] = b.Flags[r]|addressed, uint32(ip.Local)
	return tracked + ip.Side(b, r)
}
