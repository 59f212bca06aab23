package lcp

import (
	"encoding/binary"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

const (
	ordinary dataplane.Edge = iota
	toLinux
	toRouting
	toJudge
)

const (
	dhcpServer, dhcpClient = 67, 68
	dhcpClientMAC          = vector.UDPLen + 28 // RFC 2131 §2
	// destinationPort is where that is in a frame with a plain IPv4 header.
	destinationPort = vector.EthernetLen + vector.IP4Len + 2
)

func arrivingSpec(p *pairing, running *control.Running, judged bool) dataplane.Spec {
	received := dataplane.Along(ip.V4.Received(), ip.RankDestinationNAT)
	edges := []dataplane.Target{
		ordinary: dataplane.Along(iface.Arriving(), iface.RankPair), toLinux: dataplane.To(outputNode), toRouting: received, toJudge: received,
	}
	if !judged {
		edges[toJudge] = edges[toLinux]
	}
	return dataplane.Spec{
		Name:  "lcp-arriving",
		Help:  "Finds the frames that Linux wants and a router would drop: those that are not IP, DHCP's, broadcasts, and those for a virtual MAC.",
		Edges: edges,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &arriving{router: ip.Running(running), owners: &p.owners}
			for id, pair := range p.pairs {
				counters, err := pair.link.Counters(s)
				if err != nil {
					return dataplane.Node{}, err
				} else if routed(pair.link) {
					*n.macs.At(id), *n.ports.At(id) = pair.link.MAC.Word(), &port{link: pair.link, rx: &counters.Rx}
				}
			}
			for _, a := range p.addresses {
				if port := *n.ports.At(a.on); port != nil && a.mac != (vector.MAC{}) {
					port.virtual = append(port.virtual, a.mac)
				}
			}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type arriving struct {
	router *ip.Router
	owners *owners
	macs   vector.PerInterface[uint64] // 0 unless it has a port
	ports  vector.PerInterface[*port]
}

type port struct {
	link    *iface.Link
	virtual []vector.MAC
	rx      *iface.Count
}

func (n *arriving) process(b *dataplane.Batch, rows []dataplane.Row) {
	for rows = n.skipOrdinary(b, rows); len(rows) > 0; rows = n.skipOrdinary(b, rows[1:]) {
		r := rows[0]
		port, length := *n.ports.At(b.In[r]), b.End[r]+b.Cut[r]-b.Start[r]
		if b.Next[r] = n.sort(b, r, port); b.Next[r] != ordinary { // it will not be counted by ethernet-input
			port.rx.Packets++
			port.rx.Bytes += uint64(length)
		}
	}
}

// skipOrdinary returns the rows from the first that needs a closer look.
func (n *arriving) skipOrdinary(b *dataplane.Batch, rows []dataplane.Row) []dataplane.Row {
	for i, r := range rows {
		mac, h := *n.macs.At(b.In[r]), b.Ethernet(r)
		if mac == 0 {
			continue
		}
		port := b.Start[r] + destinationPort
		if kind := h.Type(); h.DstWord() != mac || kind != vector.TypeIP6 && (kind != vector.TypeIP4 || binary.BigEndian.Uint16(b.Bytes(port, port+2)) == dhcpClient) {
			return rows[i:]
		}
	}
	return nil
}

func (n *arriving) sort(b *dataplane.Batch, r dataplane.Row, port *port) dataplane.Edge {
	h, link := b.Ethernet(r), port.link
	if slices.Contains(port.virtual, *h.Dst()) {
		*h.Dst() = link.MAC
	}
	if len(b.Frame(r)) < vector.EthernetLen || !h.Dst().Group() && *h.Dst() != link.MAC && !link.Info.AnyMAC {
		return ordinary
	}
	switch h.Type() {
	case vector.TypeIP4:
		return n.sort4(b, r, link)
	case vector.TypeIP6, vector.TypeARP:
		return ordinary
	case vector.TypeVLAN, vector.TypeQinQ: // Linux would take the tag off, and find IP that nobody has judged
		return ordinary
	}
	return toLinux
}

func (n *arriving) sort4(b *dataplane.Batch, r dataplane.Row, link *iface.Link) dataplane.Edge {
	if !locate4(b, r) || b.IP4(r).FragmentFlags() != 0 {
		return ordinary
	}
	src, dst := b.Addresses(r)
	group, vrf, edge := b.Ethernet(r).Dst().Group(), n.router.VRF(link.ID), ordinary
	switch {
	case answersDHCP(b, r, link) && n.owners.find(link.ID, dst) == nil:
		// Its address is not Linux's yet. As a broadcast it reaches the client, and cannot be forwarded.
		edge, *b.Ethernet(r).Dst() = toLinux, vector.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	case !group:
	case src.IsUnspecified() && (dst.IsMulticast() || dst.As4() == [4]byte{255, 255, 255, 255}):
		edge = toRouting
	case ip.Unicast(src) && n.router.Route(vrf, dst).Kind == ip.Broadcast && n.onLink(b, r):
		edge = toJudge
	}
	if edge == ordinary {
		return ordinary
	}
	if b.End[r], b.Cut[r], b.VRF[r] = b.L3[r]+b.IP4(r).Length(), 0, vrf; group {
		b.Flags[r] |= vector.LinkGroup
	}
	if link.Info.PartialChecksums {
		b.FinishChecksum(r)
	}
	return edge
}

func (n *arriving) onLink(b *dataplane.Batch, r dataplane.Row) bool {
	_, dst := b.Addresses(r)
	for _, p := range n.router.Addresses(b.In[r]) {
		if p.Contains(dst) {
			return true
		}
	}
	return false
}

// answersDHCP reports whether row r is from a server to the client on this link, which the firewall always admits.
func answersDHCP(b *dataplane.Batch, r dataplane.Row, link *iface.Link) bool {
	segment := b.Segment(r)
	return b.Proto[r] == vector.ProtoUDP && len(segment) >= dhcpClientMAC+len(link.MAC) &&
		b.UDP(r).SrcPort() == dhcpServer && b.UDP(r).DstPort() == dhcpClient && vector.MAC(segment[dhcpClientMAC:]) == link.MAC
}

// locate4 finds the headers of a frame that does not pass ip4-input, and reports whether they are sound.
func locate4(b *dataplane.Batch, r dataplane.Row) bool {
	b.L3[r] = b.Start[r] + vector.EthernetLen
	h, packet := b.IP4(r), b.Datagram(r)
	b.L4[r], b.Proto[r] = b.L3[r]+h.HeaderLen(), h.Proto()
	return h.Version() == 4 && h.HeaderLen() >= vector.IP4Len && h.HeaderLen() <= h.Length() && int(h.Length()) <= len(packet) &&
		vector.Sum(0).Add(packet[:h.HeaderLen()]).Valid()
}
