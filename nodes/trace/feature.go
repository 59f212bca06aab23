// Package trace follows packets through the graph. What it shows derives from the nodes'
// declarations, so a new node needs no code here.
package trace

import (
	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/iface"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name: "Trace",
		Commands: []control.Command{{
			Syntax: "trace add (<count:number> | <node:word> <count:number>) [dropped] [<filter:words>]",
			Help: "Follow the next packets that reach a node, or any input: those that match the filter there and, if asked, " +
				"end up dropped. It replaces the last trace.",
			Run: add,
		}, {
			Syntax: "show trace",
			Help:   "Show each traced packet's way through the graph, with what each node decided and changed.",
			Run:    show,
		}, {
			Syntax: "clear trace",
			Help:   "Stop tracing, and discard the trace.",
			Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
				c.System.Engine.ClearTrace()
				return command.Done(), nil
			},
		}},
	}
}

func add(c *control.Call, a *command.Args) (command.Result, error) {
	wanted, err := filter.ForPackets(c.Config, a.Rest(), "dropped")
	if err != nil {
		return command.Result{}, err
	}
	node := a.Text("node")
	if node == "" && wanted.NamesVirtual {
		node = iface.Arriving().End
	}
	return command.Done(), c.System.Engine.StartTrace(dataplane.Trace{
		Node: node, Packets: a.Get("count").Number(), Dropped: a.Has("dropped"), Select: wanted.Selector,
	})
}
