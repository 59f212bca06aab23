package ip

import "weft/dataplane"

func unroutableSpec(v Version, router *Router) dataplane.Spec {
	const refuse, blackhole, martian, broadcast, linkLocal dataplane.Edge = 0, 1, 2, 3, 4
	edges := [Gateway + 1]dataplane.Edge{Blackhole: blackhole, Martian: martian, Broadcast: broadcast, LinkLocal: linkLocal}
	refusals := [Gateway + 1]Refusal{Unreachable: NoRoute, Reject: RouteRejects, Prohibit: RouteProhibits}
	return dataplane.Spec{
		Name: v.Node("unroutable"),
		Help: "Discards packets that have no route, or whose route leads nowhere or to an interface that is down.",
		Edges: []dataplane.Target{
			refuse:    v.Refuser(),
			blackhole: dataplane.Drop("route says drop"),
			martian:   dataplane.Drop("impossible destination address"),
			broadcast: dataplane.Drop("directed broadcast"),
			linkLocal: dataplane.Drop("link-local address of another host"),
		},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				kind := router.Hops[b.Hop[r]].Kind
				Refuse(b, r, edges[kind], refusals[kind], 0)
			}
		}),
	}
}
