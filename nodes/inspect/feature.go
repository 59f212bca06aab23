// Package inspect is the commands that look at the engine itself. All that they show derives from
// the nodes' declarations, so a new node needs no code here.
package inspect

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name: "Looking",
		Exports: []control.Export{
			{Name: "packets", Command: "show packets"}, {Name: "node", Command: "show runtime all"}, {Name: "node", Command: "show errors all"},
			{Name: "buffers", Command: "show buffers"}, {Name: "queue", Command: "show queues"},
		},
		Commands: []control.Command{
			{Syntax: "show runtime [all]", Help: "List the nodes that have had packets, or all, with their mean cost.", Run: showRuntime},
			{Syntax: "show errors [all]", Help: "Count dropped packets by node and reason; with all, also the reasons that have dropped none.", Run: showErrors},
			{Syntax: "show graph", Help: "List the nodes in running order, and where each can send packets.", Run: showGraph},
			{Syntax: "show buffers", Help: "Count buffers. Those in use are with a device, or held by a node.", Run: showBuffers},
			{Syntax: "show queues", Help: "List the queues of nodes and between workers, and how full each is.", Run: showQueues},
			{Syntax: "show packets", Help: "Account for every packet: received and generated equal the rest.", Run: showPackets},
			{Syntax: "clear runtime", Help: "Zero the nodes' counters.", Run: clearing((*dataplane.Engine).ClearRuntime)},
			{Syntax: "clear errors", Help: "Zero the counts of drops.", Run: clearing((*dataplane.Engine).ClearDrops)},
		},
	}
}

func clearing(do func(*dataplane.Engine)) func(*control.Call, *command.Args) (command.Result, error) {
	return func(c *control.Call, _ *command.Args) (command.Result, error) {
		do(c.System.Engine)
		return command.Done(), nil
	}
}

func showQueues(c *control.Call, _ *command.Args) (command.Result, error) {
	return command.Table(slices.Values(c.System.Engine.Queues())), nil
}

func showPackets(c *control.Call, _ *command.Args) (command.Result, error) {
	return command.Table(slices.Values([]dataplane.Totals{c.System.Engine.Totals()})), nil
}
