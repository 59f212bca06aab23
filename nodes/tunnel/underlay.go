package tunnel

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

const (
	usualMTU = 1500
	// maxDepth is how many of the longest outer headers a buffer has room for.
	maxDepth = 3
)

// Why a tunnel has no carrier.
const (
	foreignSource = "src is not an address of the router"
	ownTarget     = "dst is an address of the router"
	noRoute       = "no route to dst"
	looped        = "routed through itself"
	tooDeep       = "within too many other tunnels"
)

// Open implements [iface.Driver]. Tables are added after interfaces, so only a build can miss one.
func (d driver) Open(b *control.Build, previous iface.Device) (iface.Device, error) {
	if !ip.HasVRF(b.Config, d.VRF) {
		return nil, fmt.Errorf("its outer packets need table %d", d.VRF)
	}
	return d.NoDevice.Open(b, previous)
}

// Describe implements [iface.Virtual]. The MAC differs from the peer's, whose interface may have the same name.
func (d driver) Describe(*control.Build) iface.Info {
	sum := sha256.Sum256([]byte(d.Claims()[0]))
	return iface.Info{
		MAC: vector.MAC{2, sum[0], sum[1], sum[2], sum[3], sum[4]}, MTU: usualMTU - d.overhead(), MaxMTU: longest - d.overhead(),
		PointToPoint: !d.Format().Frames, Mode: fmt.Sprint("to ", d.Dst),
	}
}

// Follow implements [iface.Overlay].
func (d driver) Follow(b *control.Build, link *iface.Link) iface.Info {
	router, info := ip.Running(b.Running), d.Describe(b)
	// Taking it down may take away the route that loops, so that verdict stands for the rest of the build.
	if info.Problem = link.Info.Problem; info.Problem == looped || info.Problem == tooDeep {
		return info
	}
	if info.Problem = d.problem(router, link); info.Problem != "" {
		return info
	}
	lower := d.underlay(router)
	// IPv6 needs 1280 of any link, if need be in outer fragments.
	info.Carrier, info.MTU = true, max(leastMTU(lower)-d.overhead(), floor6)
	info.Simulated, info.AnyMAC = lower[0].Info.Simulated, lower[0].Info.AnyMAC
	return info
}

func (d driver) problem(router *ip.Router, link *iface.Link) string {
	own := func(hop ip.Hop) bool { return hop.Kind == ip.Local || hop.Kind == ip.Claimed }
	lower := d.underlay(router)
	switch {
	case !own(router.Route(d.VRF, d.Src)):
		return foreignSource
	case own(router.Route(d.VRF, d.Dst)):
		return ownTarget
	case len(lower) == 0:
		return noRoute
	}
	if problem := d.nesting(router, link, 1); problem != "" || lower[0].Usable() {
		return problem
	}
	return "the route to dst is by " + lower[0].Name + ", which is down"
}

// nesting follows the route of a tunnel through other tunnels.
func (e Ends) nesting(router *ip.Router, start *iface.Link, depth int) (problem string) {
	for _, link := range e.underlay(router) {
		link = cmp.Or(link.Lower, link)
		switch lower, ok := link.Driver.(driver); {
		case link == start:
			return looped
		case ok && depth == maxDepth:
			return tooDeep
		case ok:
			problem = cmp.Or(problem, lower.nesting(router, start, depth+1))
		}
	}
	return problem
}

// underlay lists the links that the route to the far end leads by. If there are several, all are usable.
func (e Ends) underlay(router *ip.Router) (links []*iface.Link) {
	for _, hop := range router.Way(e.VRF, e.Dst).Hops() {
		if link := *router.Links.ByID.At(hop.Interface); hop.Kind >= ip.Attached && link != nil && !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	return links
}

func leastMTU(links []*iface.Link) int {
	mtu := longest
	for _, link := range links {
		mtu = min(mtu, link.MTU)
	}
	return mtu
}

// route gives a usable tunnel its way out.
func (t *Tunnel) route(router *ip.Router, boundary *track.Boundary) {
	t.way, t.underlay = router.Pin(t.vrf, t.ends.Dst), t.ends.underlay(router)
	t.hop, t.out = t.way.Pick(0)
	t.MTU = uint32(leastMTU(t.underlay))
	if t.version == ip.V6 {
		return
	}
	if boundary != nil && *boundary.At(router.Route(t.vrf, t.ends.Src).Interface) == track.Inside {
		t.leaks = slices.ContainsFunc(t.underlay, func(l *iface.Link) bool { return *boundary.At(l.ID) == track.Outside })
	}
	if !t.leaks {
		t.sieved = t.MTU
	}
}
