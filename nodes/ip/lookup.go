package ip

import (
	"net/netip"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/prefix"
)

const (
	forwarded dataplane.Edge = iota
	delivered
	unroutable
)

func lookupSpec(v Version, router *Router, config *control.Config) dataplane.Spec {
	outs := make([]vector.Interface, len(router.Hops))
	for n, hop := range router.Hops {
		switch link := *router.Links.ByID.At(hop.Interface); {
		case hop.Kind == Local || hop.Kind == Claimed:
			outs[n] = vector.Local
		case link != nil && link.Usable():
			outs[n] = link.ID
		default:
			outs[n] = iface.Nowhere
		}
	}
	return dataplane.Spec{
		Name: v.Node("lookup"),
		Help: "Finds each packet's next hop by the longest prefix.",
		Edges: []dataplane.Target{
			forwarded:  dataplane.Along(v.Forwarded(), 0),
			delivered:  dataplane.Along(v.Delivered(), 0),
			unroutable: dataplane.Along(v.Unroutable(), 0),
		},
		Describe: func(p *vector.Packet) string { return "next hop " + router.Hops[p.Hop].describe(config) },
		New: func(*dataplane.Setup) (dataplane.Node, error) {
			n := &lookup{dstOffset: [...]int{V4: vector.IP4Dst, V6: vector.IP6Dst}[v], router: router, table: router.fib.Tables[v], outs: outs}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type lookup struct {
	batch     prefix.Batch
	dstOffset int
	router    *Router
	table     *prefix.Table
	outs      []vector.Interface // by hop
}

func (n *lookup) process(b *dataplane.Batch, rows []dataplane.Row) {
	n.table.Lookup(&n.batch, b.Memory(n.dstOffset), &b.L3, rows, &b.Hop)
	for rows = setOuts(b, b.SieveOuts(rows, n.outs), n.outs); len(rows) > 0; rows = setOuts(b, rows[1:], n.outs) {
		n.stay(b, rows[0])
	}
}

func leaves(out vector.Interface) bool { return out-1 < iface.Nowhere-1 }

// setOuts returns the rows from the first that leaves by no interface. It must not touch that one's
// Out, where the router's own packets name the link of a link-local destination.
func setOuts(b *dataplane.Batch, rows []dataplane.Row, outs []vector.Interface) []dataplane.Row {
	for i, r := range rows {
		out := outs[b.Hop[r]]
		if !leaves(out) {
			return rows[i:]
		}
		b.Out[r] = out
	}
	return nil
}

// stay deals with a packet whose route leads out of no interface. A link-local address means
// nothing without one, so only here is it decided where such a packet goes.
func (n *lookup) stay(b *dataplane.Batch, r dataplane.Row) {
	if b.Hop[r] == uint32(LinkLocal) {
		if b.In[r] == vector.Local {
			b.Hop[r] = *n.router.attached.At(b.Out[r])
		} else if n.router.Owns(b.In[r], netip.AddrFrom16(*b.IP6(r).Dst())) {
			b.Hop[r] = uint32(Local)
		}
	}
	switch b.Out[r] = n.outs[b.Hop[r]]; b.Out[r] {
	case vector.Local:
		b.Next[r] = delivered
	case iface.Nowhere:
		b.Next[r] = unroutable
	default:
	}
}
