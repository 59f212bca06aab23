// Package lcp pairs interfaces with Linux taps, so that Linux's daemons can be the control plane.
// What Linux has on a tap becomes the interface's, and what is for the router goes to the tap:
//
//	lcp-arriving -> ethernet-input -> ... -> firewall -> lcp-punt -> lcp-output
//	lcp-input -> lcp-from-host -> [ conntrack -> lcp-unrouted -> firewall -> lcp-leaving ] -> IFACE-output
package lcp

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
)

// Feature returns the part that learns from Linux. It must be listed before routing.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Pairing with Linux",
		Settings: &Settings{},
		Build:    learn,
		Commands: []control.Command{{
			Syntax: "lcp create <interface> host-if <linux-device:word>",
			Help:   "Pair an interface with a new Linux tap. It then follows the tap's addresses, routes and state, and traffic for those addresses goes to Linux.",
			Change: createPair,
		}, {
			Syntax: "lcp delete <interface>",
			Help:   "End a pairing, and forget what was learned from it. The tap is deleted once Linux has no address on it.",
			Change: deletePair,
		}, {
			Syntax: "show lcp",
			Help:   "List the pairs, with the addresses that Linux has on each.",
			Run:    showPairs,
		}, {
			Syntax: "show config learned",
			Help:   "Print what has been learned from Linux, for `weft replay --learned`.",
			Run:    export, Aloof: true,
		}, {
			Syntax: "lcp learned (link <interface> [down] [mtu <mtu:number>] [mac <mac>] | " +
				"address <interface> <address/length> [mac <mac>] | neighbor <interface> <address> <mac> | local <address>)",
			Help:   "Stand in for Linux in a replay. `show config learned` prints these lines, and a daemon refuses them.",
			Change: record,
		}},
	}
}

// Nodes returns the part that moves packets. It must be listed after the features that ask for tracking.
func Nodes() control.Feature { return control.Feature{Name: "Packets of Linux", Build: addNodes} }

func addNodes(b *control.Build) error {
	p := control.Shared[pairing](b.Running)
	if p == nil {
		return nil
	}
	demand := track.Need(b)
	judged := demand.Whole || demand.Routed
	join := func(chain dataplane.Chain, rank dataplane.Rank, spec dataplane.Spec) {
		b.Graph.Add(spec)
		b.Graph.Join(chain, rank, spec.Name)
	}
	join(iface.Arriving(), iface.RankPair, arrivingSpec(p, b.Running, judged))
	b.Graph.Add(outputSpec(p))
	b.Graph.Add(inputSpec(p))
	b.Graph.Add(fromHostSpec(p, ip.Running(b.Running), judged, demand.Boundary))
	for _, v := range ip.Versions() {
		if join(v.Delivered(), ip.RankPunt, puntSpec(v, p, b.Running)); judged {
			join(v.Received(), ip.RankPunt, unroutedSpec(v))
			join(v.Forwarded(), ip.RankPunt, leavingSpec(v))
		}
	}
	return nil
}
