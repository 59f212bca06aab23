package lcp

import (
	"net/netip"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/icmp"
	"weft/nodes/ip"
	"weft/vector"
)

const outputNode = "lcp-output"

// maxWaiting is how many frames each worker may have on their way to Linux.
const maxWaiting = 1024

func puntSpec(v ip.Version, p *pairing, running *control.Running) dataplane.Spec {
	const ours, linux, pinged dataplane.Edge = 0, 1, 2
	answersPing := icmp.PingAnswers(running)
	return dataplane.Spec{
		Name:  v.Node("lcp-punt"),
		Help:  "Gives Linux the packets for its addresses, and the multicasts and broadcasts of paired interfaces.",
		Edges: []dataplane.Target{ours: dataplane.Along(v.Delivered(), ip.RankPunt), linux: dataplane.To(outputNode), pinged: dataplane.Consume()},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				_, dst := b.Addresses(r)
				switch {
				case b.In[r] == vector.Local, discovers(b, r): // ip6-neighbor learns from it first
				case p.pairFor(b.In[r], dst, !ip.Unicast(dst) || b.Flags[r]&vector.LinkGroup != 0) == nil:
				case answersPing(b, r):
					b.Next[r] = pinged
				default:
					b.Next[r] = linux
				}
			}
		}),
	}
}

func discovers(b *dataplane.Batch, r dataplane.Row) bool {
	kind := b.ICMP(r).Type()
	return b.Flags[r]&(vector.Six|vector.NoTransport) == vector.Six && b.Proto[r] == vector.ProtoICMP6 &&
		(kind == vector.ICMP6NeighborSolicit || kind == vector.ICMP6NeighborAdvert)
}

// pairFor returns the pair whose tap is to get a packet: the one that it came in by, or else the one
// that has its destination.
func (p *pairing) pairFor(in vector.Interface, dst netip.Addr, group bool) *pair {
	pair := *p.byID.At(in)
	if group {
		return pair
	}
	switch owner := p.owners.find(in, dst); {
	case owner == nil:
		return nil
	case pair == nil:
		return *p.byID.At(owner.on)
	}
	return pair
}

// outputSpec declares a slow node: a write runs all of Linux's receive path, and a flood of those
// must cost the worker no more than a drop each.
func outputSpec(p *pairing) dataplane.Spec {
	const given, noPair, refused dataplane.Edge = 0, 1, 2
	work := func(packet *vector.Packet, frame []byte) dataplane.Edge {
		h, dst := (*vector.Ethernet)(frame), addressee(frame)
		pair := *p.byID.At(packet.In)
		if pair == nil {
			pair = p.pairFor(packet.In, dst, false)
		}
		if pair == nil {
			return noPair
		}
		if !h.Dst().Group() {
			*h.Dst() = pair.link.MAC
			owner := p.owners.find(packet.In, dst)
			if owner != nil && owner.on == pair.link.ID && owner.mac != (vector.MAC{}) && !answersARP(frame, pair.link.MAC) {
				*h.Dst() = owner.mac
			}
		}
		if p.mirror != nil && (pair.tap == nil || pair.tap.Write(frame) != nil) {
			return refused
		}
		return given
	}
	return dataplane.Spec{
		Name:  outputNode,
		Help:  "Writes frames to the taps, off the worker's thread.",
		Edges: []dataplane.Target{given: dataplane.Consume(), noPair: dataplane.Drop("pair was deleted"), refused: dataplane.Drop("tap is down")},
		Slow:  dataplane.DropAndCount, Holds: maxWaiting,
		New: func(*dataplane.Setup) (dataplane.Node, error) { return dataplane.Node{Work: work}, nil },
	}
}

// answersARP reports whether a frame is the reply to a MAC's request. The tap itself may ask in the
// name of a macvlan's address.
func answersARP(frame []byte, asker vector.MAC) bool {
	const operation, reply, targetMAC = 7, 2, 18
	message := frame[vector.EthernetLen:]
	return (*vector.Ethernet)(frame).Type() == vector.TypeARP && len(message) >= targetMAC+len(asker) &&
		message[operation] == reply && vector.MAC(message[targetMAC:]) == asker
}

// addressee returns the IP address that a frame is for or asks about, if it has one.
func addressee(frame []byte) (addr netip.Addr) {
	const arpTarget = 24
	var at, length int
	switch (*vector.Ethernet)(frame).Type() {
	case vector.TypeARP:
		at, length = arpTarget, 4
	case vector.TypeIP4:
		at, length = vector.IP4Dst, 4
	case vector.TypeIP6:
		at, length = vector.IP6Dst, 16
	}
	if packet := frame[vector.EthernetLen:]; at+length <= len(packet) {
		addr, _ = netip.AddrFromSlice(packet[at : at+length])
	}
	return addr
}
