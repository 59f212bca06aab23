package ip

import (
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

func showAddresses(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Interface string       `json:"interface"`
		Address   netip.Prefix `json:"address"`
	}
	var rows []row
	router := Running(c.Running)
	for _, link := range router.Links.All {
		for _, p := range router.Addresses(link.ID) {
			rows = append(rows, row{link.Name, p})
		}
	}
	return command.Table(slices.Values(rows)), nil
}

type routeRow struct {
	Prefix    netip.Prefix `json:"prefix"`
	Type      string       `json:"type"`
	Gateway   string       `json:"gateway"`
	Interface string       `json:"interface"`
}

func showRoutes(c *control.Call, a *command.Args) (command.Result, error) {
	router, v := Running(c.Running), V4
	if a.Has("ip6") {
		v = V6
	}
	routes := router.fib.Source
	if a.Has("summary") {
		type row struct {
			Routes int `json:"routes"`
			Bytes  int `json:"bytes"`
		}
		size := [...]int{V4: routes.Size4(), V6: routes.Size6()}[v]
		return command.Table(slices.Values([]row{{size, router.fib.Tables[v].Bytes()}})), nil
	}
	describe := func(p netip.Prefix, hop Hop) routeRow {
		row := routeRow{Prefix: p, Type: hop.Kind.String()}
		if hop.Kind >= Attached {
			row.Interface = iface.Name(c.Config, hop.Interface)
		}
		if hop.Kind == Gateway {
			row.Gateway = hop.Gateway.String()
		}
		return row
	}
	if wanted := a.Get("prefix"); wanted != nil {
		return command.Table(slices.Values([]routeRow{describe(router.covering(wanted.Prefix))})), nil
	}
	return command.Table(func(yield func(routeRow) bool) {
		for p, r := range routes.Subnets(everything(v)) {
			if !yield(describe(p, router.Hops[r.hop()])) {
				return
			}
		}
	}), nil
}

// covering returns the route that covers all of p.
func (r *Router) covering(p netip.Prefix) (netip.Prefix, Hop) {
	v := VersionOf(p.Addr())
	for _, fixed := range fixedRoutes() {
		if fixed.Prefix.Bits() <= p.Bits() && fixed.Prefix.Contains(p.Addr()) {
			return fixed.Prefix, Hop{Kind: HopKind(fixed.Number)}
		}
	}
	if found, route, ok := r.fib.Source.LookupPrefixLPM(p); ok {
		return found, r.Hops[route.hop()]
	}
	return everything(v), Hop{Kind: Unreachable}
}
