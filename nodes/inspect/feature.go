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
		Commands: []control.Command{
			{Syntax: "show runtime", Help: "List the nodes that have had packets, with their mean cost.", Run: showRuntime},
			{Syntax: "show errors", Help: "Count dropped packets by node and reason.", Run: showErrors},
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

func showRuntime(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Node           string  `json:"node"`
		Calls          uint64  `json:"calls"`
		Packets        uint64  `json:"packets"`
		PacketsPerCall float64 `json:"packets_per_call"`
		Cost           float64 `json:"ns_per_packet"`
	}
	var rows []row
	for _, n := range c.System.Engine.Stats() {
		if n.Calls > 0 {
			rows = append(rows, row{n.Name, n.Calls, n.Packets, float64(n.Packets) / float64(n.Calls), n.NanosPerPacket()})
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showErrors(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Count  uint64 `json:"count"`
		Node   string `json:"node"`
		Reason string `json:"reason"`
	}
	var rows []row
	for _, n := range c.System.Engine.Stats() {
		for _, e := range n.Edges {
			if e.Reason != "" && e.Packets > 0 {
				rows = append(rows, row{e.Packets, n.Name, e.Reason})
			}
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showGraph(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Node  string   `json:"node"`
		Kind  string   `json:"kind"`
		State string   `json:"state"`
		Next  []string `json:"next"`
		Drops []string `json:"drops" table:"-"`
		Help  string   `json:"help"  table:"-"`
	}
	var rows []row
	for _, n := range c.System.Engine.Stats() {
		r := row{Node: n.Name, Kind: n.Kind.String(), State: "running", Help: n.Help, Next: []string{}, Drops: []string{}}
		if n.TakenOut {
			r.State = "taken-out"
		}
		for _, e := range n.Edges {
			if e.Reason == "" {
				r.Next = append(r.Next, e.Label)
			} else if e.Declared {
				r.Drops = append(r.Drops, e.Reason)
			}
		}
		rows = append(rows, r)
	}
	return command.Table(slices.Values(rows)), nil
}

func showBuffers(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Size  int `json:"size"`
		Total int `json:"total"`
		Free  int `json:"free"`
		InUse int `json:"in_use"`
	}
	usage := c.System.Engine.Pool().Usage()
	usage[0].Free += c.System.Engine.Cached()
	var rows []row
	for _, u := range usage {
		rows = append(rows, row{u.Size, u.Total, u.Free, u.Total - u.Free})
	}
	return command.Table(slices.Values(rows)), nil
}

func showPackets(c *control.Call, _ *command.Args) (command.Result, error) {
	return command.Table(slices.Values([]dataplane.Totals{c.System.Engine.Totals()})), nil
}
