package inspect

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/graph"
)

func showRuntime(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Node           string  `json:"node" metric:"label"`
		Calls          uint64  `json:"calls" metric:"counter" help:"Vectors that the node has worked on."`
		Packets        uint64  `json:"packets" metric:"counter" help:"Packets that the node has worked on."`
		PacketsPerCall float64 `json:"packets_per_call"`
		Cost           float64 `json:"ns_per_packet"`
		Seconds        float64 `json:"seconds" table:"-" metric:"counter" help:"Time that the node has worked, estimated from a sample of its calls."`
		TakenOut       bool    `json:"-" table:"-" metric:"gauge,taken_out" help:"1 if the node has been taken out for panicking."`
	}
	var rows []row
	for _, n := range c.System.Engine.Stats() {
		if n.Calls > 0 || a.Has("all") {
			rows = append(rows, row{n.Name, n.Calls, n.Packets, float64(n.Packets) / float64(max(n.Calls, 1)), n.NanosPerPacket(), n.Timed.Seconds(), n.TakenOut})
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showErrors(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Count  uint64 `json:"count" metric:"counter,drops" help:"Packets dropped, by node and reason."`
		Node   string `json:"node" metric:"label"`
		Reason string `json:"reason" metric:"label"`
	}
	var rows []row
	for _, n := range c.System.Engine.Stats() {
		for _, e := range n.Edges {
			if e.Reason != "" && (e.Packets > 0 || e.Declared && a.Has("all")) {
				rows = append(rows, row{e.Packets, n.Name, e.Reason})
			}
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showGraph(c *control.Call, _ *command.Args) (command.Result, error) {
	return command.Table(slices.Values(graph.Describe(c.Config, c.System.Engine.Stats()))), nil
}

func showBuffers(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Size  int `json:"size" metric:"label"`
		Total int `json:"total" metric:"gauge,limit" help:"Buffers of this size."`
		Free  int `json:"free"`
		InUse int `json:"in_use" metric:"gauge" help:"Buffers that are with a device, or held by a node."`
	}
	usage := c.System.Engine.Pool().Usage()
	usage[0].Free += c.System.Engine.Cached()
	var rows []row
	for _, u := range usage {
		rows = append(rows, row{u.Size, u.Total, u.Free, u.Total - u.Free})
	}
	return command.Table(slices.Values(rows)), nil
}
