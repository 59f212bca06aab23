package graph

import (
	"fmt"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

func ownTypes() []control.NodeType {
	return []control.NodeType{{
		Syntax: "count",
		Help:   "Passes every packet on, and so counts them in `show runtime`.",
		Make: func(*control.Build, *command.Args) (dataplane.Spec, error) {
			return dataplane.Spec{Edges: []dataplane.Target{dataplane.Onward()}, New: dataplane.Stateless(func(*dataplane.Batch, []dataplane.Row) {})}, nil
		},
	}, {
		Syntax: "mirror <interface>",
		Help:   "Sends a copy of each frame out of an interface, as far as there is room.",
		Make:   mirror,
	}}
}

func mirror(b *control.Build, a *command.Args) (dataplane.Spec, error) {
	const copies dataplane.Edge = 1
	to, err := iface.Find(b.Config, a.Text("interface"))
	if err != nil {
		return dataplane.Spec{}, fmt.Errorf("it mirrors to %s, and %w", a.Text("interface"), err)
	}
	return dataplane.Spec{
		Edges: []dataplane.Target{dataplane.Onward(), copies: dataplane.Queued(dataplane.To(to.Name + "-output"))},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				if b.In[r] == iface.Nowhere { // it is a copy
					continue
				}
				if p := b.Emit(copies, len(b.Frame(r))); p != nil {
					copy(b.Bytes(p.Start, p.End), b.Frame(r))
					p.Cut, p.Time, p.In, p.Out = b.Cut[r], b.Time[r], iface.Nowhere, to.ID
				}
			}
		}),
	}, nil
}
