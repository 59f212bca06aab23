package vlan

import (
	"sync"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// directory finds a sub-interface by the interface that a frame came by, and by its outermost tag.
// All workers share it.
type directory struct {
	// first is where each interface's page starts. A page has an entry for each dot1q VLAN, and on
	// trunks then one for each dot1ad VLAN. Page 0 stays empty.
	first   vector.PerInterface[uint32]
	entries []entry
	inner   []uint32 // the starts of the pages for second tags
}

// entry is where a tag leads. Either field may be 0.
type entry struct {
	sub   vector.Interface
	inner uint16 // in directory.inner
}

const vlans = 4096

func newDirectory(members []member) *directory {
	d := &directory{entries: make([]entry, 2*vlans), inner: []uint32{0}}
	page := func(size int) uint32 {
		d.entries = append(d.entries, make([]entry, size)...)
		return uint32(len(d.entries) - size)
	}
	for _, m := range members {
		if !m.Info.Carrier { // its parent gets the frames, and is down or a monitor
			continue
		}
		first := d.first.At(m.Lower.ID)
		if *first == 0 {
			*first = page(2 * vlans)
		}
		at := *first + uint32(m.tags.outer.vlan)
		if m.tags.outer.service {
			at += vlans
		}
		if m.tags.double() {
			if d.entries[at].inner == 0 {
				d.inner = append(d.inner, page(vlans))
				d.entries[at].inner = uint16(len(d.inner) - 1)
			}
			at = d.inner[d.entries[at].inner] + uint32(m.tags.inner.vlan)
		}
		d.entries[at].sub = m.ID
	}
	return d
}

func inputSpec(members []member) dataplane.Spec {
	d := sync.OnceValue(func() *directory { return newDirectory(members) }) // not yet, since a tunnel's carrier follows routes
	return dataplane.Spec{
		Name:  "vlan-input",
		Help:  "Gives tagged frames to their sub-interfaces, without the tags.",
		Edges: []dataplane.Target{dataplane.Along(iface.Arriving(), iface.RankVLAN)},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &input{directory: d()}
			for _, m := range members {
				counters, err := m.Lower.Counters(s)
				if err != nil {
					return dataplane.Node{}, err
				}
				*n.rx.At(m.Lower.ID) = &counters.Rx
			}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type input struct {
	*directory
	rx vector.PerInterface[*iface.Count] // of trunks, which count their sub-interfaces' frames too
}

func (n *input) process(b *dataplane.Batch, rows []dataplane.Row) {
	for len(rows) > 0 {
		in := b.In[rows[0]]
		count, bytes := vector.Tally(&b.Vector, rows, &b.In, in)
		if first := *n.first.At(in); first != 0 {
			rx, page := *n.rx.At(in), (*[2 * vlans]entry)(n.entries[first:])
			rx.Packets += uint64(count)
			rx.Bytes += bytes
			for _, r := range sieveUntag(b, rows[:count], page) {
				if !n.untag(b, r, page) { // ethernet-input will count it
					rx.Packets--
					rx.Bytes -= uint64(b.End[r] + b.Cut[r] - b.Start[r])
				}
			}
		}
		rows = rows[count:]
	}
}

// untag reports whether the frame is a sub-interface's.
func (n *input) untag(b *dataplane.Batch, r dataplane.Row, page *[2 * vlans]entry) bool {
	h, length := b.Tagged(r), b.End[r]-b.Start[r]
	var e entry
	switch h.Type(0) {
	case vector.TypeVLAN:
		e = page[h.VLAN(0)]
	case vector.TypeQinQ:
		e = page[vlans+h.VLAN(0)]
	}
	if e.inner != 0 && h.Type(1) == vector.TypeVLAN && length >= vector.EthernetLen+2*vector.TagLen {
		if sub := n.entries[n.inner[e.inner]+uint32(h.VLAN(1))].sub; sub != 0 {
			b.In[r] = sub
			b.Untag(r, 2*vector.TagLen)
			return true
		}
	}
	if e.sub == 0 || length < vector.EthernetLen+vector.TagLen {
		return false
	}
	b.In[r] = e.sub
	b.Untag(r, vector.TagLen)
	return true
}
