package ip

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/vector"
)

const via = "via (drop | <gateway:address> [<interface>] | <interface>)"

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Addresses and routes",
		Settings: newSettings(),
		Build:    build,
		Commands: []control.Command{{
			Syntax: "set interface ip address <interface> <address/length>",
			Help:   "Give an interface an IPv4 or IPv6 address, and a route to its network.",
			Change: addAddress,
		}, {
			Syntax: "set interface ip address del <interface> <address/length>",
			Help:   "Take an address from an interface.",
			Change: deleteAddress,
		}, {
			Syntax: "ip route add <prefix> " + via,
			Help:   "Add an IPv4 or IPv6 route: to discard silently, through a gateway, or straight onto a link.",
			Change: addRoute,
		}, {
			Syntax: "ip route del <prefix> [" + via + "]",
			Help:   "Delete a route.",
			Change: deleteRoute,
		}, {
			Syntax: "show interface address",
			Help:   "List the interfaces' addresses.",
			Run:    showAddresses,
		}, {
			Syntax: "show (ip | ip6) fib [summary | <prefix>]",
			Help:   "List the routes, count them, or show the one that covers an address or prefix.",
			Run:    showRoutes,
		}},
	}
}

func build(b *control.Build) error {
	router := newRouter(b)
	control.Share(b, router)
	for v, etherType := range [...]uint32{V4: vector.TypeIP4, V6: vector.TypeIP6} {
		v := Version(v)
		b.Graph.Hook(ethernet.Types, etherType, dataplane.To(v.Node("input")))
		b.Graph.Add(inputSpec(v))
		b.Graph.Add(lookupSpec(v, router, b.Config))
		b.Graph.Add(localSpec(v))
		b.Graph.Add(unroutableSpec(v, router))
	}
	return nil
}
