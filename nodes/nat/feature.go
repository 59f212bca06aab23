// Package nat translates IPv4 between inside and outside interfaces:
//
//	nat44-destination -> steer -> conntrack -> ... -> firewall -> nat44-source -> ip4-rewrite
//	        ^                                                          |
//	        +------------------------ hairpin -------------------------+
//
// Flows are keyed, and rules judged, by inside addresses. Going out, a packet finds its outside
// endpoint in its flow. Coming in, it finds its inside one in an array indexed by port, which every
// worker can read, and is then steered and tracked like any other.
package nat

import (
	"cmp"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

const (
	verb     = "nat44 (add | del) "
	external = "external (<external:address> | <interface>)"
	inTable  = "[table <table:number>]"
)

// Feature returns the feature. It must be listed after routing, and before the firewall.
func Feature() control.Feature {
	commands := []control.Command{{
		Syntax: "set interface nat44 [in <inside:interface>] [out <outside:interface>] [del]",
		Help:   "Translate IPv4 that goes from an inside interface to an outside one, and let nothing new in without a rule.",
		Change: setRealms,
	}, {
		Syntax: verb + "interface address <interface> [del]",
		Help:   "Masquerade: give what leaves by an interface its first IPv4 address.",
		Change: changeMasquerade,
	}, {
		Syntax: verb + "address <first:prefix> [- <last:address>] [del]",
		Help:   "Add an address, a prefix or a range to the pool, or take it out and end its flows.",
		Change: changeAddresses,
	}, {
		Syntax: verb + "static mapping (tcp | udp) local <local:address> <local-port:number> " + external + " <external-port:number> " + inTable + " [del]",
		Help:   "Forward a port to a host in a table, by default 0. If there are any firewall rules, one of them must admit what comes in.",
		Change: changeStatic,
	}, {
		Syntax: verb + "static mapping local <local:address> " + external + " " + inTable + " [del]",
		Help:   "Give an inside host an outside address of its own, for every protocol.",
		Change: changeStatic,
	}}
	for _, n := range numbers() {
		commands = append(commands, n.command())
	}
	exports := []control.Export{{Name: "nat44", Command: "show nat44 addresses"}}
	return control.Feature{Name: "NAT", Settings: newSettings(), Build: build, Exports: exports, Lasting: []control.Lasting{lastingBlocks()}, Commands: append(commands, control.Command{
		Syntax: "show nat44 addresses",
		Help:   "List the pool, and how much of each address is in use.",
		Run:    showAddresses,
	}, control.Command{
		Syntax: "show nat44 subscribers [<prefix>] " + inTable,
		Help:   "List the inside hosts that have ports, with their outside address and their blocks.",
		Run:    showSubscribers,
	}, control.Command{
		Syntax: "show nat44 owner <address> <port:number> [at <time>]",
		Help:   "Say who has an outside address and port or, from the log of port blocks, who had it.",
		Run:    showOwner,
	})}
}

func build(b *control.Build) error {
	s, host := control.Read[*Settings](b.Config), cmp.Or(control.Shared[Host](b.Running), &Host{})
	p, err := newPool(b, s, host)
	if err != nil || p == nil {
		return err
	}
	if err := p.checkNeighbors(ip.Running(b.Running), host); err != nil {
		return err
	}
	control.Share(b, p)
	demand := track.Need(b)
	demand.Boundary, demand.Flows = &p.boundary, s.sessions

	g := &gateway{pool: p, running: b.Running, router: ip.Running(b.Running), inside: p.boundary.Region(ip.Running(b.Running))}
	g.hairpins = make([]hairpinned, b.Engine.Workers())
	var leaking []vector.Interface
	for _, link := range iface.Running(b.Running).All {
		*g.mss.At(link.ID), *g.outerVRF.At(link.ID) = s.largestSegment(link), s.isOuter(g.router.VRF(link.ID))
		if s.realms[link.ID] == track.Inside && (len(s.outer) > 1 || !*g.outerVRF.At(link.ID)) {
			leaking = append(leaking, link.ID)
		}
	}
	if len(leaking) > 0 {
		b.Graph.Add(g.leakedHairpinSpec())
		b.Graph.JoinFor(ip.V4.Forwarded(), ip.RankHairpin, "nat44-hairpin-leaked", leaking)
	}
	demand.MSS = &g.mss
	b.Graph.Add(g.destinationSpec())
	b.Graph.Join(ip.V4.Received(), ip.RankDestinationNAT, "nat44-destination")
	b.Graph.Add(g.hairpinSpec())
	b.Graph.Join(ip.V4.Delivered(), ip.RankHairpin, "nat44-hairpin")
	b.Graph.Add(g.sourceSpec())
	b.Graph.Join(ip.V4.Forwarded(), ip.RankSourceNAT, "nat44-source")
	return nil
}
