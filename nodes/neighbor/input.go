package neighbor

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

const (
	heard dataplane.Edge = iota
	reply
	emitReply
	toOwner
	malformed
	conflict
	linkGone
	toHost
)

type receiver func(*dataplane.Batch, dataplane.Row, *iface.Link) dataplane.Edge

// inputSpec declares the node of ARP or of neighbour discovery.
func inputSpec(d *Directory, name, help string, receive receiver) dataplane.Spec {
	spec := dataplane.Spec{
		Name: name,
		Help: help,
		Edges: []dataplane.Target{
			heard:     dataplane.Consume(),
			reply:     dataplane.To(iface.AnyOutput),
			emitReply: dataplane.Queued(dataplane.To(iface.AnyOutput)),
			toOwner:   dataplane.Queued(dataplane.To(name)),
			malformed: dataplane.Drop("malformed message"),
			conflict:  dataplane.Drop("another host claims our address"),
			linkGone:  dataplane.Drop("interface was deleted"),
		},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				if b.Worker() != owner {
					b.Hand(r, toOwner, owner)
				} else if link := d.link(b.In[r]); link != nil {
					if b.Next[r] = receive(b, r, link); d.host.on(link.ID) && (b.Next[r] == heard || b.Next[r] == conflict) {
						b.Next[r] = toHost
					}
				} else {
					b.Next[r] = linkGone
				}
			}
		}),
	}
	if d.host.On != nil {
		spec.Edges = append(spec.Edges, d.host.Way)
	}
	return spec
}

// station reports whether one host can have the MAC.
func station(mac vector.MAC) bool { return !mac.Group() && mac != vector.MAC{} }
