package lcp

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/lcp/kernel"
	"weft/nodes/tap"
	"weft/vector"
)

// reach is what Linux's devices and tables mean to us.
type reach struct {
	// ways has the taps, the macvlans on them, and with a zero value our other devices.
	ways   map[int]way
	usable map[vector.Interface]bool
	vrfs   map[uint32]vector.VRF // by Linux's table
}

type way struct {
	id  vector.Interface
	vrf vector.VRF
}

func newReach(b *control.Build, p *pairing, state *kernel.State) reach {
	c, r := b.Config, reach{map[int]way{}, map[vector.Interface]bool{}, map[uint32]vector.VRF{}}
	for _, vrf := range ip.VRFs(c) {
		r.vrfs[uint32(vrf)] = vrf
	}
	r.vrfs[unix.RT_TABLE_MAIN] = 0
	for id, pair := range p.pairs {
		// A tunnel's carrier depends on the routes that are chosen here, so it has no say in the choice.
		if r.usable[id] = pair.link.Usable() || pair.link.Overlaid() && pair.link.Up; pair.tap != nil {
			r.ways[pair.tap.Index] = way{id, ip.VRFOf(c, id)}
		}
	}
	for index, device := range state.Links {
		if lower := r.ways[device.MacvlanOn]; lower.id != vector.Local {
			r.ways[index] = lower
		} else if _, paired := r.ways[index]; !paired && (iface.Claimant(c, tap.Claim(device.Name)) != "" || tap.WasOpen(b, device.Name)) {
			r.ways[index] = way{}
		}
	}
	return r
}

// learnRoutes edits what the previous build had learned, or else starts again.
func (p *pairing) learnRoutes(state *kernel.State, changes kernel.Changes, previous *pairing, learned *ip.Learned) *ip.Learning {
	all := changes.All || !maps.Equal(p.reach.ways, previous.reach.ways) || !maps.Equal(p.reach.vrfs, previous.reach.vrfs)
	if all {
		learned = nil
	}
	edit, paths := learned.Edit(), make([]ip.Path, 0, ip.MaxPaths)
	set := func(key kernel.Key, routes []kernel.Route) {
		prefix := key.Prefix()
		if vrf, followed := p.reach.vrfs[key.Table]; followed && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
			edit.SetRoute(vrf, prefix, p.reach.choose(paths, state, routes, vrf, prefix.Bits() == 0)...)
		}
	}
	if all || !maps.Equal(p.reach.usable, previous.reach.usable) {
		for key, routes := range state.All() {
			if all || len(routes) > 1 {
				set(key, routes)
			}
		}
	}
	if all {
		return edit
	}
	for _, addr := range previous.locals {
		if key := kernel.KeyOf(unix.RT_TABLE_MAIN, single(addr)); !slices.Contains(p.locals, addr) {
			set(key, state.Routes(key))
		}
	}
	for _, key := range changes.Keys {
		set(key, state.Routes(key))
	}
	return edit
}

// choose returns the paths of the best route that has a link up, in the room that it is given.
//
// We cannot send by a device that is not paired. Such a route rejects, or its packets would leave by
// a shorter one. A default route is passed over instead, since that is the way of a management port.
func (r *reach) choose(room []ip.Path, state *kernel.State, routes []kernel.Route, vrf vector.VRF, isDefault bool) []ip.Path {
	only := func(kind ip.HopKind) []ip.Path { return append(room, ip.Path{Hop: ip.Hop{Kind: kind}}) }
	var down []ip.Path
	for _, route := range routes {
		kind, paths := state.Resolve(route.Via)
		switch kind {
		case unix.RTN_BLACKHOLE:
			return only(ip.Blackhole)
		case unix.RTN_UNREACHABLE:
			return only(ip.Reject)
		case unix.RTN_PROHIBIT:
			return only(ip.Prohibit)
		case unix.RTN_UNICAST:
		default:
			continue
		}
		switch ours, foreign := r.translate(room, paths, vrf); {
		case slices.ContainsFunc(ours, func(p ip.Path) bool { return r.usable[p.Interface] }):
			return ours
		case len(ours) == 0 && foreign && !isDefault:
			return only(ip.Reject)
		case len(ours) > 0 && down == nil:
			down = slices.Clone(ours)
		}
	}
	return down
}

// translate appends the paths that lead out of a VRF's pairs, and says whether any leads beyond our reach.
func (r *reach) translate(ours []ip.Path, paths []kernel.Path, vrf vector.VRF) (_ []ip.Path, foreign bool) {
	for _, p := range paths {
		way, known := r.ways[p.Link]
		if !known || p.Encapsulates {
			foreign = true
		} else if way.id != vector.Local && way.vrf == vrf {
			hop := ip.Hop{Kind: ip.Attached, Interface: way.id, Gateway: p.Gateway}
			if p.Gateway.IsValid() {
				hop.Kind = ip.Gateway
			}
			ours = append(ours, ip.Path{Hop: hop, Weight: uint32(p.Weight)})
		}
	}
	return ours, foreign
}
