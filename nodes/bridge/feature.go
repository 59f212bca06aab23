// Package bridge is bridge domains: switches that learn where stations are.
//
// All workers read one table of stations, and only the first writes it. The others send it what
// they learn, so that none ever waits.
package bridge

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/nodes/iface"
	"weft/nodes/loopback"
)

const options = "[learn <learn:number>] [flood <flood:number>] [uu-flood <uu-flood:number>] [mac-age <mac-age:number>] [learn-limit <learn-limit:number>]"

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Bridging",
		Settings: newSettings(),
		Build:    build,
		Exports:  []control.Export{{Name: "bridge", Command: "show bridge-domain"}},
		Lasting:  []control.Lasting{lastingStations()},
		Commands: []control.Command{{
			Syntax: "create bridge-domain <domain:number> " + options,
			Help:   "Create a bridge domain. learn, flood and uu-flood are 0 or 1, and mac-age is in minutes, or 0 for never.",
			Change: createDomain,
		}, {
			Syntax: "set bridge-domain <domain:number> " + options,
			Help:   "Change a bridge domain.",
			Change: changeDomain,
		}, {
			Syntax: "delete bridge-domain <domain:number>",
			Help:   "Delete a bridge domain and its static entries. Its ports are routed again.",
			Change: deleteDomain,
		}, {
			Syntax: "set interface l2 bridge <interface> <domain:number> [(bvi | [shg] <group:number>)]",
			Help:   "Make an interface a port of a bridge domain, perhaps in a split-horizon group, or a loopback its routed interface.",
			Change: addPort,
		}, {
			Syntax: "l2fib add <mac> <domain:number> (filter | <interface> [static])",
			Help:   "Fix a station to a port, or drop all frames to and from it.",
			Change: addStatic,
		}, {
			Syntax: "l2fib del <mac> <domain:number>",
			Help:   "Delete a static entry.",
			Change: deleteStatic,
		}, {
			Syntax: "show bridge-domain [<domain:number>]",
			Help:   "List the bridge domains, with their ports and the number of stations that each has learned.",
			Run:    showDomains,
		}, {
			Syntax: "show l2fib [bridge-domain <domain:number>] [interface <interface>] [mac <mac>]",
			Help:   "List static and learned stations.",
			Run:    showStations,
		}, {
			Syntax: "clear l2fib [bridge-domain <domain:number>] [interface <interface>] [mac <mac>]",
			Help:   "Forget learned stations.",
			Run:    clearStations,
		}},
	}
}

// portOutputs has an edge to each port, keyed by its interface.
const portOutputs dataplane.Point = "bridge ports"

func build(b *control.Build) error {
	if len(control.Read[*Settings](b.Config).domains) == 0 {
		return nil
	}
	previous := control.Shared[topology](b.Previous)
	t, err := newTopology(b, previous)
	if err != nil {
		return err
	}
	control.Share(b, t)
	if previous != nil && t.outdates(previous) {
		b.OnCommit(func() { forget(b.Engine, func(e entry) bool { return t.outdated(e, previous) }) })
	}
	routed := false
	for _, link := range t.links.All {
		switch d := t.ports.At(link.ID).bridge; {
		case d == nil:
		case d.router == link.ID:
			routed = true
			b.Graph.Hook(portOutputs, uint32(link.ID), dataplane.To("bridge-to-router"))
			b.Graph.Hook(loopback.Wired, uint32(link.ID), dataplane.To("bridge-input"))
		default:
			if link.Switch = ethernet.Bridged; d.router != 0 {
				link.Router = *t.links.ByID.At(d.router)
			}
			b.Graph.Hook(portOutputs, uint32(link.ID), dataplane.Along(link.Leaving(), 0))
		}
	}
	b.Graph.Hook(ethernet.Types, ethernet.Bridged, dataplane.To("bridge-input"))
	b.Graph.Add(inputSpec(t))
	b.Graph.Add(outputSpec())
	if routed {
		b.Graph.Add(toRouterSpec())
	}
	return nil
}

func outputSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:     "bridge-output",
		Help:     "Passes flooded copies, and the frames that must not overtake them, to their ports.",
		Edges:    []dataplane.Target{dataplane.Drop("port has left the bridge")},
		Dispatch: portOutputs,
		New:      iface.ByOut,
	}
}

func toRouterSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "bridge-to-router",
		Help:  "Has a bridge's routed interface receive the frames that are for it.",
		Edges: []dataplane.Target{dataplane.Along(iface.Arriving(), 0)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				b.In[r] = b.Out[r]
			}
		}),
	}
}
