package urpf

import (
	"slices"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

const (
	passed dataplane.Edge = iota
	noWayBack
	wrongInterface
)

func checkSpec(v ip.Version, router *ip.Router, s *Settings) dataplane.Spec {
	var isStrict vector.PerInterface[bool]
	for i, both := range s.modes {
		*isStrict.At(i) = both[v] == strict
	}
	back := make([]vector.Interface, len(router.Hops))
	for n := range back {
		if hop := router.Choices(uint32(n))[0]; hop.Kind >= ip.Attached && router.Usable(hop.Interface) {
			back[n] = hop.Interface
		}
	}
	return dataplane.Spec{
		Name: v.Node("urpf"),
		Help: "Drops packets whose source has no route back.",
		Edges: []dataplane.Target{
			passed:         dataplane.Along(v.Received(), ip.RankReversePath),
			noWayBack:      dataplane.Drop("no route back to the source"),
			wrongInterface: dataplane.Drop("source lies beyond another interface"),
		},
		New: func(*dataplane.Setup) (dataplane.Node, error) {
			n := &checker{router: router, finder: router.NewFinder(v, vector.Source), strict: &isStrict, back: back}
			return dataplane.Node{Process: n.process}, nil
		},
	}
}

type checker struct {
	router *ip.Router
	finder *ip.Finder
	strict *vector.PerInterface[bool]
	back   []vector.Interface // by hop, one that it leads out of, or else Local
	hops   [vector.Size]uint32
}

func (n *checker) process(b *dataplane.Batch, rows []dataplane.Row) {
	n.finder.Find(b, rows, &n.hops)
	for _, r := range rows {
		in, out := b.In[r], n.back[n.hops[r]]
		if out != in && (out == vector.Local || *n.strict.At(in)) {
			b.Next[r] = n.judge(b, r)
		}
	}
}

func (n *checker) judge(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	hop := n.hops[r]
	byIn := func(h ip.Hop) bool { return h.Kind >= ip.Attached && h.Interface == b.In[r] }
	switch {
	case slices.ContainsFunc(n.router.Choices(hop), byIn), n.exempt(b, r):
		return passed
	case n.back[hop] == vector.Local:
		return noWayBack
	}
	return wrongInterface
}

// exempt reports whether a packet is one of those by which addresses and routes come to exist. None
// of them is forwarded, so a forger gains nothing by their look.
func (n *checker) exempt(b *dataplane.Batch, r dataplane.Row) bool {
	src, dst := b.Addresses(r)
	if src.IsUnspecified() || n.hops[r] == uint32(ip.LinkLocal) {
		return true
	}
	return configures(b, r) && n.router.Route(b.VRF[r], dst).Kind < ip.Attached
}

// configures reports whether a packet is of DHCP or of neighbour discovery.
func configures(b *dataplane.Batch, r dataplane.Row) bool {
	const dhcpServer, dhcpClient, dhcp6Client, dhcp6Server, routerSolicitation = 67, 68, 546, 547, 133
	six := b.Flags[r]&vector.Six != 0
	switch {
	case b.Flags[r]&vector.NoTransport != 0 || !b.TransportWhole(r):
		return false
	case b.Proto[r] == vector.ProtoUDP:
		port := b.UDP(r).DstPort()
		return !six && (port == dhcpServer || port == dhcpClient) || six && (port == dhcp6Client || port == dhcp6Server)
	}
	kind := b.ICMP(r).Type()
	return six && b.Proto[r] == vector.ProtoICMP6 && kind >= routerSolicitation && kind <= vector.ICMP6Redirect
}
