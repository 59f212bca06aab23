package ip

import (
	"net/netip"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

func showAddresses(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Interface string       `json:"interface"`
		Address   netip.Prefix `json:"address"`
		Table     vector.VRF   `json:"table"`
	}
	var rows []row
	router := Running(c.Running)
	for _, link := range router.Links.All {
		for _, p := range router.Addresses(link.ID) {
			rows = append(rows, row{link.Name, p, router.VRF(link.ID)})
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showTables(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Table      vector.VRF `json:"table" metric:"label"`
		Name       string     `json:"name"`
		Routes4    int        `json:"ip4_routes" metric:"gauge" help:"IPv4 prefixes in the table."`
		Routes6    int        `json:"ip6_routes" metric:"gauge" help:"IPv6 prefixes in the table."`
		Interfaces string     `json:"interfaces"`
	}
	router, members := Running(c.Running), map[vector.VRF][]string{}
	for _, link := range router.Links.All {
		members[router.VRF(link.ID)] = append(members[router.VRF(link.ID)], link.Name)
	}
	var rows []row
	for _, vrf := range router.settings.vrfs() {
		f := router.fib(vrf)
		rows = append(rows, row{vrf, router.settings.names[vrf], f.size(V4), f.size(V6), strings.Join(members[vrf], " ")})
	}
	return command.Table(slices.Values(rows)), nil
}

// size counts the prefixes, each once.
func (f *fib) size(v Version) int {
	n := countRoutes(f.Source, v)
	for i, upper := range f.Source[:len(f.Source)-1] {
		lower := f.Source[i+1:]
		if countRoutes(lower, v) == 0 {
			break
		}
		for p := range upper.Subnets(everything(v)) {
			if covering, _ := lower.Covering(p); covering == p {
				n--
			}
		}
	}
	return n
}

// routeRow is one path of a route.
type routeRow struct {
	Prefix    netip.Prefix `json:"prefix"`
	Type      string       `json:"type"`
	Gateway   string       `json:"gateway"`
	Interface string       `json:"interface"`
	Weight    uint32       `json:"weight"`
	State     string       `json:"state"`
	Origin    string       `json:"origin"`
	Through   string       `json:"through"` // where routing has found the gateway, or the table to look in
}

func showRoutes(c *control.Call, a *command.Args) (command.Result, error) {
	vrf, err := ParseTable(c.Config, a.Get("table"))
	if err != nil {
		return command.Result{}, err
	}
	router, v := Running(c.Running), V4
	if a.Has("ip6") {
		v = V6
	}
	f := router.fib(vrf)
	if a.Has("summary") {
		type row struct {
			Routes int `json:"routes"`
			Bytes  int `json:"bytes"`
		}
		return command.Table(slices.Values([]row{{f.size(v), f.Tables[v].Bytes()}})), nil
	}
	routes := f.Source.Subnets(everything(v))
	if wanted := a.Get("prefix"); wanted != nil {
		p, n := f.covering(wanted.Prefix)
		routes = func(yield func(netip.Prefix, uint32) bool) { yield(p, n) }
	}
	return command.Table(func(yield func(routeRow) bool) {
		described := map[uint32][]routeRow{}
		for p, n := range routes {
			if described[n] == nil {
				described[n] = router.describeRoute(c.Config, n)
			}
			for _, row := range described[n] {
				if row.Prefix = p; !yield(row) {
					return
				}
			}
		}
	}), nil
}

func (r *Router) describeRoute(c *control.Config, n uint32) (rows []routeRow) {
	s, _ := seriesOf(n)
	origin, route := [...]string{"address", "address", "configured", "learned", "fixed"}[s], r.resolved[n]
	if kind := r.Hops[n].Kind; route == nil {
		route = &resolution{paths: []Path{{Hop: r.Hops[n], Weight: 1}}, each: []outcome{r.direct(r.Hops[n])}}
		if kind == Broadcast || kind == Claimed {
			origin = "address"
		}
	}
	for i, path := range route.paths {
		row := routeRow{Type: path.Kind.String(), Weight: path.Weight, State: route.each[i].health.String(), Origin: origin}
		var interfaces, through []string
		for _, hop := range route.each[i].hops {
			if name := iface.Name(c, hop.Interface); hop.Kind >= Attached && !slices.Contains(interfaces, name) {
				interfaces = append(interfaces, name)
			}
			if hop.Kind == Lookup || path.Kind == Recursive && hop.Kind != Unreachable && hop.Gateway != path.Gateway {
				through = append(through, strings.Replace(hop.describe(c), Lookup.String(), "table", 1))
			}
		}
		if path.Gateway.IsValid() {
			row.Gateway = path.Gateway.String()
		}
		row.Interface, row.Through = strings.Join(interfaces, " "), strings.Join(through, ", ")
		rows = append(rows, row)
	}
	return rows
}

// covering returns the route that covers all of p.
func (f *fib) covering(p netip.Prefix) (netip.Prefix, uint32) {
	for _, fixed := range fixedRoutes() {
		if fixed.Prefix.Bits() <= p.Bits() && fixed.Prefix.Contains(p.Addr()) {
			return fixed.Prefix, fixed.Number
		}
	}
	if found, n := f.Source.Covering(p); found.IsValid() {
		return found, n
	}
	return everything(VersionOf(p.Addr())), uint32(Unreachable)
}
