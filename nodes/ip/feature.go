package ip

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/vector"
)

const (
	inTable = "[table <table:number>]"
	via     = "[via (<gateway:address> | drop | reject | prohibit | (lookup-in-table | ip4-lookup-in-table | ip6-lookup-in-table) <other:number> | " +
		"<link:interface>)] [weight <weight:number>] [next-hop-table <other:number>] [resolve-via-host] [<interface>]"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Addresses and routes",
		Settings: newSettings(),
		Build:    build,
		Exports:  []control.Export{{Name: "fib", Command: "show ip table"}},
		Commands: []control.Command{{
			Syntax: "ip route add <prefix> via <gateway:address> [resolve-via-host] [<interface>]", // the next covers it, but takes longer to match
			Help:   "Add an IPv4 or IPv6 route through a gateway, or a further path to one. A gateway with no interface is found by routing.",
			Change: addRoute,
		}, {
			Syntax: "ip route add <prefix> " + inTable + " " + via,
			Help:   "Add a route or a path of any kind, in any table, or change a path's weight. Flows are spread over a route's paths by weight.",
			Change: addRoute,
		}, {
			Syntax: "ip route del <prefix> " + inTable + " " + via,
			Help:   "Delete a route, or one of its paths.",
			Change: deleteRoute,
		}, {
			Syntax: "ip table add <table:number> [name <name>]",
			Help:   "Add a VRF: a routing table with addresses of its own, for both IP versions.",
			Change: addTable,
		}, {
			Syntax: "ip table del <table:number>",
			Help:   "Delete a VRF that nothing else uses, with its routes.",
			Change: deleteTable,
		}, {
			Syntax: "set interface ip table <interface> <table:number>",
			Help:   "Move an interface, with its addresses, to a VRF. It starts in table 0.",
			Change: bindInterface,
		}, {
			Syntax: "set interface ip address <interface> <address/length>",
			Help:   "Give an interface an IPv4 or IPv6 address, and a route to its network.",
			Change: addAddress,
		}, {
			Syntax: "set interface ip address del <interface> <address/length>",
			Help:   "Take an address from an interface.",
			Change: deleteAddress,
		}, {
			Syntax: "show interface address",
			Help:   "List the interfaces' addresses.",
			Run:    showAddresses,
		}, {
			Syntax: "show ip table",
			Help:   "List the VRFs and their interfaces.",
			Run:    showTables,
		}, {
			Syntax: "show (ip | ip6) fib " + inTable + " [summary | <prefix>]",
			Help:   "List a table's routes, count them, or show the one that covers an address or prefix.",
			Run:    showRoutes,
		}},
	}
}

func build(b *control.Build) error {
	router := newRouter(b)
	for v, etherType := range [...]uint32{V4: vector.TypeIP4, V6: vector.TypeIP6} {
		v := Version(v)
		b.Graph.Hook(ethernet.Types, etherType, dataplane.To(v.Node("input")))
		b.Graph.Add(inputSpec(v))
		if len(router.settings.names) > 0 {
			b.Graph.Add(vrfSpec(v, router))
			b.Graph.Join(v.Received(), RankVRF, v.Node("vrf"))
		}
		b.Graph.Add(lookupSpec(v, router, b.Config))
		b.Graph.Add(localSpec(v))
		b.Graph.Add(unroutableSpec(v, router))
	}
	return nil
}
