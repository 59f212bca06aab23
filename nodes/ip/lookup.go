package ip

import (
	"net/netip"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

const (
	forwarded dataplane.Edge = iota
	delivered
	unroutable
)

func lookupSpec(v Version, router *Router, config *control.Config) dataplane.Spec {
	return dataplane.Spec{
		Name: v.Node("lookup"),
		Help: "Finds each packet's next hop by the longest prefix, and among several by its flow.",
		Edges: []dataplane.Target{
			forwarded:  dataplane.Along(v.Forwarded(), 0),
			delivered:  dataplane.Along(v.Delivered(), 0),
			unroutable: dataplane.Along(v.Unroutable(), 0),
		},
		Describe: func(p *vector.Packet) string { return "next hop " + router.Hops[p.Hop].describe(config) },
		New: func(*dataplane.Setup) (dataplane.Node, error) {
			n := &lookup{finder: router.NewFinder(v, vector.Destination), router: router, outs: router.outs, multipath: len(router.draws) > 0, version: v}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type lookup struct {
	finder    *Finder
	router    *Router
	outs      []vector.Interface // by hop
	multipath bool
	version   Version
}

func (n *lookup) process(b *dataplane.Batch, rows []dataplane.Row) {
	n.finder.Find(b, rows, &b.Hop)
	if rows = setOuts(b, b.SieveOuts(rows, n.outs), n.outs); n.multipath && len(rows) > 0 {
		n.choose(b, rows)
		rows = setOuts(b, b.SieveOuts(rows, n.outs), n.outs)
	}
	for ; len(rows) > 0; rows = setOuts(b, deliver(b, rows[1:], n.outs), n.outs) {
		n.stay(b, rows[0])
	}
}

// deliver returns the rows from the first that is not plainly for the router. A tunnel brings many that are.
//
//go:noinline
func deliver(b *dataplane.Batch, rows []dataplane.Row, outs []vector.Interface) []dataplane.Row {
	for i, r := range rows {
		if outs[b.Hop[r]] != vector.Local {
			return rows[i:]
		}
		b.Out[r], b.Next[r] = vector.Local, delivered
	}
	return nil
}

// choose gives one hop to each row that has several.
func (n *lookup) choose(b *dataplane.Batch, rows []dataplane.Row) {
	if n.version == V4 {
		rows = sieveChoices4(b, rows, n.router)
	}
	for _, r := range rows {
		if c := &n.router.choices[b.Hop[r]]; c.buckets != nil {
			b.Hop[r] = c.pick(n.router.Flows.Row(b, r))
		}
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

// stay deals with a packet whose route leads out of no interface.
func (n *lookup) stay(b *dataplane.Batch, r dataplane.Row) {
	if b.Hop[r] == uint32(LinkLocal) {
		b.Hop[r] = n.router.onLink(b.In[r], b.Out[r], netip.AddrFrom16(*b.IP6(r).Dst()))
	}
	switch b.Out[r] = n.outs[b.Hop[r]]; b.Out[r] {
	case vector.Local:
		b.Next[r] = delivered
	case iface.Nowhere:
		b.Next[r] = unroutable
	default:
	}
}

// onLink returns the hop to a link-local address, which means nothing without an interface.
func (r *Router) onLink(in, out vector.Interface, dst netip.Addr) uint32 {
	switch {
	case in != vector.Local && !r.Owns(in, dst):
		return uint32(LinkLocal)
	case in != vector.Local, r.Owns(out, dst):
		return uint32(Local)
	case r.Usable(out):
		return OnLink(out)
	case out == vector.Local && slices.ContainsFunc(r.Links.All, func(l *iface.Link) bool { return r.Owns(l.ID, dst) }):
		return uint32(Local) // the router is answering itself
	}
	return uint32(Unreachable)
}
