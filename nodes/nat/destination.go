package nat

import (
	"bytes"
	"cmp"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// gateway is what the nodes share in one build.
type gateway struct {
	*pool
	running *control.Running
	inside  ip.Region
	mss     vector.PerInterface[uint16] // the most that a SYN may offer, by outside interface
}

func (g *gateway) destinationSpec() dataplane.Spec {
	const straight, badQuote dataplane.Edge = 1, 2
	return dataplane.Spec{
		Name: "nat44-destination",
		Help: "Gives packets for a mapped outside endpoint their inside one.",
		Edges: []dataplane.Target{
			dataplane.Along(ip.V4.Received(), ip.RankDestinationNAT),
			straight: dataplane.Drop("addressed straight to the inside"), badQuote: dataplane.Drop("error quotes a damaged header"),
		},
		Describe: describeTranslation,
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for len(rows) > 0 {
				in := b.In[rows[0]]
				count, _ := vector.Tally(&b.Vector, rows, &b.In, in)
				realm, run := *g.boundary.At(in), rows[:count]
				if rows = rows[count:]; realm == track.Inside {
					continue
				}
				for _, r := range run {
					switch _, inside := g.mapped(b, r); {
					case inside == 0:
						if realm == track.Outside && g.inside.Has(b.IP4(r).Address(vector.Destination)) {
							b.Next[r] = straight
						}
					case isError(b, r) && !soundQuote(b, r):
						b.Next[r] = badQuote
					default:
						b.Translate(r, vector.Destination, inside)
						clampMSS(b, r, *g.mss.At(in))
					}
				}
			}
		}),
	}
}

func describeTranslation(p *vector.Packet) string {
	if p.Flags&vector.Translated == 0 {
		return ""
	}
	return "translated"
}

func isError(b *dataplane.Batch, r dataplane.Row) bool {
	return b.Proto[r] == vector.ProtoICMP && b.ICMP(r).IsError(0)
}

// quotedHeader returns the IP header in an error whose quote has been parsed.
func quotedHeader(b *dataplane.Batch, r dataplane.Row) []byte {
	quote := b.Segment(r)[vector.ICMPLen:]
	return quote[:(*vector.IP4)(quote).HeaderLen()]
}

// soundQuote applies RFC 5508 REQ-3a.
func soundQuote(b *dataplane.Batch, r dataplane.Row) bool {
	return vector.Sum(0).Add(quotedHeader(b, r)).Valid()
}

// mapped returns the inside endpoint that row r is for, or 0, and the address that it was sent to.
func (g *gateway) mapped(b *dataplane.Batch, r dataplane.Row) (*externalAddress, vector.Endpoint) {
	e := g.find(b.IP4(r).Address(vector.Destination))
	proto, header, side := b.Proto[r], (*[8]byte)(b.UDP(r)), vector.Destination
	if e == nil || (proto == vector.ProtoICMP || vector.HasPorts(proto)) && len(b.Segment(r)) < len(header) {
		return nil, 0
	}
	queries := [...]uint8{vector.ICMPEchoReply, vector.ICMPTimestampReply}
	if isError(b, r) {
		quote, ok := b.Quote(r)
		if !ok || !bytes.Equal(quote.Src, b.IP4(r).Dst()[:]) {
			return nil, 0
		}
		proto, header, side, queries = quote.Proto, quote.Transport, vector.Source, [...]uint8{vector.ICMPEcho, vector.ICMPTimestamp}
	}
	port, s := vector.Port(header, proto, side), spaceOf(proto)
	// An identifier belongs to the side that asks, so a query from outside has nothing to do with ours.
	if inside := e.static(port, proto); inside != 0 || !e.dynamic || s == spaces || s == icmpSpace && header[0] != queries[0] && header[0] != queries[1] {
		return e, inside
	}
	return e, e.ports.mapping(s, port).inside()
}

func (g *gateway) hairpinSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "nat44-hairpin",
		Help:  "Has packets from inside for a mapped outside endpoint judged as leaving by the outside.",
		Edges: []dataplane.Target{dataplane.Along(ip.V4.Delivered(), ip.RankHairpin)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				// Of the router's own packets, only its answers to those that have come this way.
				own := b.In[r] == vector.Local && (b.Proto[r] == vector.ProtoTCP || isError(b, r))
				if !own && *g.boundary.At(b.In[r]) != track.Inside || g.hairpin == anyUplink {
					continue
				}
				if e, inside := g.mapped(b, r); inside != 0 {
					b.Out[r], b.Hop[r] = cmp.Or(e.uplink, g.hairpin), hairpinHop
				}
			}
		}),
	}
}

// hairpinHop is the hop of no other packet that is being forwarded.
const hairpinHop = uint32(ip.Claimed)
