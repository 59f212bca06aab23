package wiretap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// direction has the values of pcapng's flags.
type direction uint8

const (
	within direction = iota
	received
	sent
)

// place is where packets are copied.
type place struct {
	dataplane.Probe
	direction direction
	only      *iface.Interface // nil for any
}

// interfaceOf returns the interface that row r is filed under.
func (p *place) interfaceOf(b *dataplane.Batch, r dataplane.Row) vector.Interface {
	if p.direction == sent {
		return b.Out[r]
	}
	return b.In[r]
}

func placesOf(c *control.Call, a *command.Args) (_ []place, err error) {
	var only *iface.Interface
	if name := a.Text("interface"); name != "" {
		if only, err = iface.Find(c.Config, name); err != nil {
			return nil, err
		}
	}
	node, drops := a.Text("node"), a.Has("drops") || a.Has("reason")
	switch {
	case node != "" && !slices.Contains(c.System.Engine.Nodes(), node):
		return nil, fmt.Errorf("there is no node %s in the graph", command.Quote(node))
	case (drops || node != "") && (a.Has("rx") || a.Has("tx")):
		return nil, errors.New("rx and tx are about interfaces, and do not go with a node or with drops")
	case drops:
		probe, err := dropsOf(c.System.Engine, node, a.Text("reason"))
		return []place{{Probe: probe, only: only}}, err
	case node != "":
		return []place{{Probe: named(node), only: only}}, nil
	}
	rx := place{dataplane.Probe{Enters: func(s *dataplane.Spec) bool { return s.Kind == dataplane.Input }}, received, only}
	tx := place{dataplane.Probe{Enters: func(s *dataplane.Spec) bool { return s.Kind == dataplane.Output }}, sent, only}
	if only != nil && only.Virtual() {
		rx.Probe, tx.Probe = named(iface.Arriving().End), named(only.Leaving().End)
	}
	return slices.DeleteFunc([]place{rx, tx}, func(p place) bool {
		return p.direction == sent && a.Has("rx") || p.direction == received && a.Has("tx")
	}), nil
}

func named(node string) dataplane.Probe {
	return dataplane.Probe{Enters: func(s *dataplane.Spec) bool { return s.Name == node }}
}

func dropsOf(e *dataplane.Engine, node, text string) (dataplane.Probe, error) {
	wanted := func(at, reason string) bool { return (node == "" || at == node) && strings.Contains(reason, text) }
	for _, n := range e.Stats() {
		if slices.ContainsFunc(n.Edges, func(edge dataplane.EdgeStats) bool { return edge.Reason != "" && wanted(n.Name, edge.Reason) }) {
			return dataplane.Probe{Drops: wanted}, nil
		}
	}
	return dataplane.Probe{}, fmt.Errorf("nothing there drops for a reason that contains %s; `show errors` gives those that have occurred", command.Quote(text))
}
