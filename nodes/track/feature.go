// Package track puts flow tracking into the graph, for the features that ask for it:
//
//	steer -> conntrack -> icmp | udp | tcp -> ... -> the feature that judges flows
//
// These nodes find each packet's flow and update it. They make none: a packet that might start one
// goes on to be routed and judged, and the judge then calls [Tracker.Open].
//
// Features hear of what happens to flows by [Subscribe].
package track

import (
	"strings"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// Feature returns the feature. It comes last, after those that call [Need].
func Feature() control.Feature {
	var classes []string
	for _, class := range timeoutClasses() {
		classes = append(classes, class.name)
	}
	return control.Feature{
		Name:     "Flow tracking",
		Settings: &Settings{},
		Exports:  []control.Export{{Name: "conntrack", Command: "show conntrack"}},
		Names:    map[string]func(*control.Call) []string{"state": func(*control.Call) []string { return stateNames() }},
		Build:    build,
		Lasting:  []control.Lasting{lastingFlows()},
		Finish:   finish,
		Last:     true,
		Commands: []control.Command{{
			Syntax: "set conntrack limit <flows:number>",
			Help:   "Set the most flows, which the workers share equally. The default is 2,000,000.",
			Change: setLimit,
		}, {
			Syntax: "set conntrack timeout (" + strings.Join(classes, " | ") + ") <seconds:number>",
			Help:   "Set how long a flow may be idle in a state.",
			Change: setTimeout,
		}, {
			Syntax: "set conntrack tcp pickup (on | off)",
			Help:   "Let a bare ACK start a TCP flow, whose windows then go unchecked. The default is off.",
			Change: func(tx *control.Tx, a *command.Args) error {
				control.Edit[*Settings](tx).pickup = a.Has("on")
				return nil
			},
		}, {
			Syntax: "set conntrack history (on | off)",
			Help:   "Keep the flows of monitor interfaces, ended ones too, until they are cleared. The default is off.",
			Change: func(tx *control.Tx, a *command.Args) error {
				control.Edit[*Settings](tx).history = a.Has("on")
				return nil
			},
		}, {
			Syntax: "show flows " + conditions + " [limit <limit:number>]" + anyFilter,
			Help:   "List the flows, or those that a filter picks. Source and destination are those of the first packet, and bytes are IP lengths.",
			Run:    showFlows,
		}, {
			Syntax: "show conntrack",
			Help:   "Show how full each worker's flow table is.",
			Run:    showTables,
		}, {
			Syntax: "clear flows " + conditions + anyFilter,
			Help:   "Forget the flows, or those that a filter picks. Open TCP connections through a stateful firewall are cut.",
			Run:    clearFlows,
		}},
	}
}

// Demand is what other features need of tracking in one build.
type Demand struct {
	// Steering brings all packets of a flow to one worker.
	Steering bool
	// Routed tracks the packets that are routed. The feature that sets it must judge them.
	Routed bool
	// Whole asks for packets to be reassembled before they are routed.
	Whole bool
	// Proxied is set if some SYNs are answered in the server's place.
	Proxied bool
	// Boundary is set by a NAT, which must give each worker's tracker its Translator.
	Boundary *Boundary
	// MSS is set with Boundary: the most that a translated SYN may offer, by outside interface.
	MSS *vector.PerInterface[uint16]
	// Flows is the least that the tables are to hold, unless their limit has been chosen.
	Flows int

	meter        bool
	places       *places
	subscribers  []Subscriber
	active, idle time.Duration
	reporters    []*Reporter // by worker
	trackers     []*Tracker
	engine       *dataplane.Engine
	stores       []*store
}

// Need returns the demand of this build, for a feature to add to.
func Need(b *control.Build) *Demand {
	if control.Shared[Demand](b.Running) == nil {
		control.Share(b, &Demand{engine: b.Engine})
	}
	return control.Shared[Demand](b.Running)
}

func build(b *control.Build) error {
	demand := Need(b)
	if (demand.Steering || demand.Routed) && b.Engine.Workers() > 1 {
		b.Graph.Add(steerSpec(b.Running))
		join(b, ip.RankSteer, "steer")
	}
	if (demand.Steering || demand.Routed) && len(ip.VRFs(b.Config)) > 1 {
		demand.places = newPlaces(ip.Running(b.Running), demand.Boundary)
	}
	if demand.Routed {
		b.Graph.Add(conntrackSpec(b.Running))
		b.Graph.Add(icmpSpec(b.Running))
		b.Graph.Add(udpSpec(b.Running))
		b.Graph.Add(tcpSpec(b.Running))
		join(b, ip.RankTrack, Node)
	}
	if demand.meter {
		addMeter(b, demand.Routed)
	}
	reportDropped(b, demand)
	return demand.makeReporters(b.Engine.Workers())
}

func join(b *control.Build, rank dataplane.Rank, node string) {
	for _, v := range ip.Versions() {
		b.Graph.Join(v.Received(), rank, node)
	}
}
