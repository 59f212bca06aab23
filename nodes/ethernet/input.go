// Package ethernet is the first node that every frame meets.
package ethernet

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

const (
	// Types is where protocols hook themselves, by EtherType.
	Types dataplane.Point = "EtherTypes"
	// Monitored is the key, at [Types], of the node that gets all frames of monitor interfaces.
	Monitored = 1 << 16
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
		},
		Dispatch: Types,
		Entry:    true,
		New:      func(s *dataplane.Setup) (dataplane.Node, error) { return newInput(s, links) },
	}
}

type input struct {
	byType [Monitored + 1]dataplane.Edge
	ports  vector.PerInterface[*port]
}

type port struct {
	mac      vector.MAC
	anyMAC   bool
	diverted bool // every frame takes the edge below
	edge     dataplane.Edge
	rx       *iface.Count
}

func newInput(s *dataplane.Setup, links *iface.Links) (dataplane.Node, error) {
	n := &input{}
	for etherType, edge := range s.Hooks() {
		n.byType[etherType] = edge
	}
	deleted := &port{diverted: true, edge: noInterface, rx: &iface.Count{}}
	for i := range n.ports {
		n.ports[i] = deleted
	}
	for _, link := range links.All {
		counters, err := link.Counters(s)
		if err != nil {
			return dataplane.Node{}, err
		}
		p := &port{mac: link.MAC, anyMAC: link.Info.AnyMAC, diverted: !link.Up || link.Monitor, edge: down, rx: &counters.Rx}
		if link.Up {
			p.edge = n.byType[Monitored]
		}
		*n.ports.At(link.ID) = p
	}
	return dataplane.Node{Process: n.process}, nil
}

func (n *input) process(b *dataplane.Batch, rows []dataplane.Row) {
	for len(rows) > 0 {
		in := b.In[rows[0]]
		p := *n.ports.At(in)
		count, bytes := vector.Tally(&b.Vector, rows, &b.In, in)
		p.rx.Packets += uint64(count)
		p.rx.Bytes += bytes
		if p.diverted {
			for _, r := range rows[:count] {
				b.Next[r] = p.edge
			}
		} else {
			n.classify(b, rows[:count], p)
		}
		rows = rows[count:]
	}
}

func (n *input) classify(b *dataplane.Batch, rows []dataplane.Row, p *port) {
	// Most frames are like the first.
	usual, mac := *b.Ethernet(rows[0]), p.mac.Word()
	if !p.anyMAC || usual.Dst().Group() {
		*usual.Dst() = p.mac
	}
	for _, r := range vector.SieveEthernet(&b.Vector, rows, &usual, &b.Next, n.byType[usual.Type()], &b.Spare) {
		h, l3 := b.Ethernet(r), b.Start[r]+vector.EthernetLen
		edge := n.byType[h.Type()]
		if l3 > b.End[r] {
			edge = tooShort
		} else if h.DstWord() != mac {
			if h.Dst().Group() {
				b.Flags[r] |= vector.LinkGroup
			} else if !p.anyMAC {
				edge = otherMAC
			}
		}
		b.L3[r], b.Next[r] = l3, edge
	}
}
