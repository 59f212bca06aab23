package ip

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"weft/vector/prefix"
)

// fib is the routes of both versions, in the form that workers look up.
type fib struct {
	routes *bart.Table[route]
	tables [2]*prefix.Table
}

type fixedRoute struct {
	prefix netip.Prefix
	kind   HopKind
}

// fixedRoutes are the ranges that no route can make forwardable (RFC 1812 §5.3.7, RFC 4291 §2.5).
func fixedRoutes(v Version) []fixedRoute {
	p := netip.MustParsePrefix
	if v == V4 {
		return []fixedRoute{
			{p("0.0.0.0/8"), Martian}, {p("127.0.0.0/8"), Martian},
			{p("224.0.0.0/4"), Local}, {p("255.255.255.255/32"), Local},
		}
	}
	return []fixedRoute{
		{p("::/127"), Martian}, {p("::ffff:0:0/96"), Martian}, {p("fe80::/10"), LinkLocal}, {p("ff00::/8"), Local},
	}
}

func everything(v Version) netip.Prefix {
	return netip.PrefixFrom([...]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}[v], 0)
}

// updated returns the tables for s. It repaints only what changed, where s follows from f.
func (f fib) updated(s *Settings) fib {
	if s.routes == f.routes {
		return f
	}
	incremental := f.routes != nil && s.base == f.routes && len(s.changed) < maxChanged
	next := fib{routes: s.routes}
	for _, v := range Versions() {
		changed := slices.DeleteFunc(slices.Clone(s.changed), func(p netip.Prefix) bool { return VersionOf(p.Addr()) != v })
		switch old := f.tables[v]; {
		case incremental && len(changed) == 0:
			next.tables[v] = old
		case incremental && !old.Wasteful():
			next.tables[v] = repaint(old.Edit(), v, s.routes, changed)
		default:
			next.tables[v] = repaint(prefix.New(), v, s.routes, []netip.Prefix{everything(v)})
		}
	}
	return next
}

func repaint(e *prefix.Editor, v Version, routes *bart.Table[route], regions []netip.Prefix) *prefix.Table {
	slices.SortFunc(regions, netip.Prefix.Compare)
	var done netip.Prefix
	for _, region := range regions {
		if done.Contains(region.Addr()) {
			continue
		}
		done = region
		cover, _ := routes.LookupPrefix(region)
		e.Paint(region, cover.hop())
		for p, r := range routes.Subnets(region) {
			e.Paint(p, r.hop())
		}
	}
	for _, fixed := range fixedRoutes(v) {
		e.Paint(fixed.prefix, uint32(fixed.kind))
	}
	return e.Table()
}
