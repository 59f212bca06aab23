package vlan

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// trunks has an edge to the output of each interface that has sub-interfaces.
const trunks dataplane.Point = "VLAN trunks"

const noHeadroom dataplane.Edge = 0

// encapsulation is how a sub-interface's frames leave.
type encapsulation struct {
	tags   [2 * vector.TagLen]byte // a single tag is the second half
	length uint32                  // of those in use
	trunk  vector.Interface
	edge   dataplane.Edge
}

func (e *encapsulation) push(t tag) {
	e.length += vector.TagLen
	kind := uint32(vector.TypeVLAN)
	if t.service {
		kind = vector.TypeQinQ
	}
	binary.BigEndian.PutUint32(e.tags[len(e.tags)-int(e.length):], kind<<16|uint32(t.vlan))
}

func outputSpec(g *dataplane.Graph, members []member) dataplane.Spec {
	hooked := map[*iface.Link]bool{}
	for _, m := range members {
		if !hooked[m.Lower] {
			hooked[m.Lower] = true
			g.Hook(trunks, uint32(m.Lower.ID), dataplane.Along(m.Lower.Leaving(), 0))
		}
	}
	return dataplane.Spec{
		Name:     "vlan-output",
		Help:     "Tags the frames of sub-interfaces, and passes them to their trunks.",
		Edges:    []dataplane.Target{noHeadroom: dataplane.Drop("no room for a VLAN tag")},
		Dispatch: trunks,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			edges, all := iface.OutputEdges(s), new(vector.PerInterface[encapsulation])
			for _, m := range members {
				e := all.At(m.ID)
				if e.trunk, e.edge = m.Lower.ID, *edges.At(m.Lower.ID); m.tags.double() {
					e.push(m.tags.inner)
				}
				e.push(m.tags.outer)
			}
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				addTags(b, sieveTag(b, rows, all), all)
			}}, nil
		},
	}
}

func addTags(b *dataplane.Batch, rows []dataplane.Row, all *vector.PerInterface[encapsulation]) {
	for _, r := range rows {
		e, h := all.At(b.Out[r]), b.Ethernet(r)
		if b.Start[r]-uint32(b.Buffer[r]) < uint32(len(e.tags)) {
			continue
		}
		macs := [12]byte(h[:])
		*(*[8]byte)(h[4:]) = e.tags
		b.Start[r] -= e.length
		*(*[12]byte)(b.Ethernet(r)[:]), b.Out[r], b.Next[r] = macs, e.trunk, e.edge
	}
}
