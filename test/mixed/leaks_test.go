package mixed

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
	"weft/vector"
)

// routeOnly takes away the bridges and cross-connects, whose frames no rule sees.
func (g generator) routeOnly() {
	for _, link := range iface.Running(g.router.Running()).All {
		if link.Switch != 0 {
			g.router.Run("set interface l3 " + link.Name)
		}
	}
}

// eachRouted yields the sound, untagged IP packets that random frames bring about.
func (g generator) eachRouted(use func(cause kit.Frame, out *iface.Link, p packets.Packet)) {
	for _, f := range g.traffic(1500) {
		for _, sent := range append(g.router.Feed(f), g.router.Wait(50*time.Millisecond)...) {
			if p, err := packets.Decode(sent.Bytes); err == nil {
				use(f, g.link(sent.Interface), p)
			}
		}
	}
}

func (g generator) link(name string) *iface.Link {
	all := iface.Running(g.router.Running()).All
	return all[slices.IndexFunc(all, func(l *iface.Link) bool { return l.Name == name })]
}

func (g generator) own(addr netip.Addr) bool {
	running := g.router.Running()
	return addr.IsLinkLocalUnicast() || slices.ContainsFunc(ip.VRFs(running.Config), func(vrf vector.VRF) bool {
		kind := ip.Running(running).Route(vrf, addr).Kind
		return kind == ip.Local || kind == ip.Claimed
	})
}

func TestNothingIsForwardedPastTheFirewall(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		t.Helper()
		g := start(t, random, kit.Options{Workers: 1 + random.IntN(2)})
		g.router.Run("firewall add permit to local\nfirewall add deny\nfirewall default forward deny")
		g.wander(t, 70)
		g.routeOnly()
		g.eachRouted(func(cause kit.Frame, out *iface.Link, p packets.Packet) {
			if !g.own(p.Src) {
				t.Fatalf("%.100x took %v to %v out by %s", cause, p.Src, p.Dst, out.Name)
			}
		})
	})
}

func TestNoInsideAddressLeaves(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		t.Helper()
		g := start(t, random, kit.Options{Workers: 1 + random.IntN(2)})
		g.router.Run("set interface nat44 in lan out wan\nnat44 add interface address wan\nfirewall add permit")
		g.wander(t, 70)
		g.routeOnly()
		router, boundary := ip.Running(g.router.Running()), control.Shared[track.Demand](g.router.Running()).Boundary
		g.eachRouted(func(cause kit.Frame, out *iface.Link, p packets.Packet) {
			if boundary == nil || !p.Src.Is4() || *boundary.At(out.ID) != track.Outside || !strings.HasPrefix(p.Src.String(), "10.") {
				return
			}
			if hop := router.Route(router.VRF(out.ID), p.Src); *boundary.At(hop.Interface) == track.Inside && !router.Owns(out.ID, p.Src) {
				t.Fatalf("%.100x took %v to %v out by %s", cause, p.Src, p.Dst, out.Name)
			}
		})
	})
}
