// Package ethernet is the first node that every frame meets.
package ethernet

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Types is where protocols hook themselves, by EtherType.
const Types dataplane.Point = "EtherTypes"

// The keys, at [Types], of the nodes that get all frames of some interfaces. See [iface.Link.Switch].
const (
	Monitored = 1<<16 + iota
	Bridged
	CrossConnected
	keys
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Ethernet", Build: func(b *control.Build) error {
		b.Graph.Add(inputSpec(iface.Running(b.Running)))
		return nil
	}}
}

const (
	unknownType dataplane.Edge = iota
	tooShort
	otherMAC
	down
	noInterface
	unknownVLAN
)

func inputSpec(links *iface.Links) dataplane.Spec {
	return dataplane.Spec{
		Name: "ethernet-input",
		Help: "Counts frames, checks that they are for us, and passes them on by EtherType.",
		Edges: []dataplane.Target{
			unknownType: dataplane.Drop("unknown EtherType"),
			tooShort:    dataplane.Drop("frame too short"),
			otherMAC:    dataplane.Drop("frame for another MAC"),
			down:        dataplane.Drop("interface is down"),
			noInterface: dataplane.Drop("frame belongs to no interface"),
			unknownVLAN: dataplane.Drop("unknown VLAN"),
		},
		Dispatch: Types,
		Entry:    true,
		New:      func(s *dataplane.Setup) (dataplane.Node, error) { return newInput(s, links) },
	}
}

type input struct {
	byType [keys]dataplane.Edge
	ports  vector.PerInterface[vector.Account] // whose classes are manners
}

// manner is how an interface treats frames: its MAC, and above that an edge that all of them take,
// or 0. It is one word, so as to tell quickly which neighbouring rows can be classified together.
type manner uint64

const anyMAC manner = 1 << 63

func diverted(edge dataplane.Edge) manner { return manner(edge) << 48 }
func (m manner) edge() dataplane.Edge     { return dataplane.Edge(m &^ anyMAC >> 48) }
func (m manner) mac() uint64              { return uint64(m << 16 >> 16) }

func (n *input) mannerOf(link *iface.Link) manner {
	switch {
	case !link.Up:
		return diverted(down)
	case link.Monitor:
		return diverted(n.byType[Monitored])
	case link.Switch != 0:
		return diverted(n.byType[link.Switch])
	case link.Info.AnyMAC:
		return manner(link.MAC.Word()) | anyMAC
	}
	return manner(link.MAC.Word())
}

func newInput(s *dataplane.Setup, links *iface.Links) (dataplane.Node, error) {
	n := &input{}
	n.byType[vector.TypeVLAN], n.byType[vector.TypeQinQ] = unknownVLAN, unknownVLAN
	for etherType, edge := range s.Hooks() {
		n.byType[etherType] = edge
	}
	deleted := vector.Account{Count: &vector.Count{}, Class: uint64(diverted(noInterface))}
	for i := range n.ports {
		n.ports[i] = deleted
	}
	for _, link := range links.All {
		counters, err := link.Counters(s)
		if err != nil {
			return dataplane.Node{}, err
		}
		*n.ports.At(link.ID) = vector.Account{Count: (*vector.Count)(&counters.Rx), Class: uint64(n.mannerOf(link))}
	}
	return dataplane.Node{Process: n.process}, nil
}

func (n *input) process(b *dataplane.Batch, rows []dataplane.Row) {
	for len(rows) > 0 {
		p := n.ports.At(b.In[rows[0]])
		count, bytes := vector.Tally(&b.Vector, rows, &b.In, b.In[rows[0]])
		p.Packets += uint64(count)
		p.Bytes += bytes
		if count < shortRun && count < len(rows) {
			count += vector.TallyAlike(&b.Vector, rows[count:], &b.In, &n.ports, p.Class)
		}
		if edge := manner(p.Class).edge(); edge != 0 {
			divert(b, rows[:count], edge)
		} else {
			n.classify(b, rows[:count], manner(p.Class))
		}
		rows = rows[count:]
	}
}

func divert(b *dataplane.Batch, rows []dataplane.Row, edge dataplane.Edge) {
	if first, last := int(rows[0]), int(rows[len(rows)-1]); last-first+1 == len(rows) { // neighbours are filled by doubling
		next := b.Next[first : last+1]
		next[0] = edge
		for done := 1; done < len(next); done *= 2 {
			copy(next[done:], next[:done])
		}
		return
	}
	for _, r := range rows {
		b.Next[r] = edge
	}
}

// shortRun is the length of a run of one interface below which interfaces are taken to be interleaved.
const shortRun = 16

func (n *input) classify(b *dataplane.Batch, rows []dataplane.Row, m manner) {
	// Most frames are like the first.
	usual, mac := *b.Ethernet(rows[0]), m.mac()
	if m&anyMAC == 0 || usual.Dst().Group() {
		*usual.Dst() = vector.MACFromWord(mac)
	}
	if edge := n.byType[usual.Type()]; edge != unknownVLAN {
		rows = vector.SieveEthernet(&b.Vector, rows, &usual, &b.Next, edge, &b.Spare)
	}
	for _, r := range rows {
		if h := b.Tagged(r); h.Type(0) == vector.TypeVLAN && h.VLAN(0) == 0 && b.Start[r]+vector.EthernetLen+vector.TagLen <= b.End[r] {
			b.Untag(r, vector.TagLen) // it gives only a priority
		}
		h, l3 := b.Ethernet(r), b.Start[r]+vector.EthernetLen
		edge := n.byType[h.Type()]
		if l3 > b.End[r] {
			edge = tooShort
		} else if h.DstWord() != mac {
			if h.Dst().Group() {
				b.Flags[r] |= vector.LinkGroup
			} else if m&anyMAC == 0 && edge != unknownVLAN {
				edge = otherMAC
			}
		}
		b.L3[r], b.Next[r] = l3, edge
	}
}
