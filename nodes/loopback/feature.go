// Package loopback is interfaces with no wire. They hold addresses, and join bridges to the router.
package loopback

import (
	"fmt"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Kind is the type of a loopback interface.
const Kind = "loopback"

// Wired is where a feature hooks itself, by a loopback's number, to receive what the router sends there.
const Wired dataplane.Point = "loopback wires"

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:  "Loopbacks",
		Build: build,
		Commands: []control.Command{{
			Syntax: "create loopback interface [mac <mac>] [(instance <instance:number> | name <name:interface>)]",
			Help:   "Create an interface with no wire, to hold addresses or to route for a bridge. Unnamed, it is the first free of loop0, loop1...",
			Change: create,
		}},
	}
}

func create(tx *control.Tx, a *command.Args) error {
	name := a.Text("name")
	if instance := a.Get("instance"); instance != nil {
		name = fmt.Sprint("loop", instance.Number())
	} else if name == "" {
		name = freeName(tx.Config)
	}
	if err := iface.Create(tx, name, driver{name: name}); err != nil || a.Get("mac") == nil {
		return err
	}
	i, err := iface.Find(tx.Config, name)
	if err == nil {
		i.MAC, err = iface.UnicastMAC(a.Get("mac"))
	}
	return err
}

func freeName(c *control.Config) string {
	for n := 0; ; n++ {
		if _, missing := iface.Find(c, fmt.Sprint("loop", n)); missing != nil {
			return fmt.Sprint("loop", n)
		}
	}
}

// driver implements [iface.Virtual].
type driver struct {
	iface.NoDevice
	name string
}

func (driver) Kind() string               { return Kind }
func (driver) Claims() []string           { return nil }
func (driver) Command(name string) string { return "create loopback interface name " + name }
func (driver) Output() dataplane.Target   { return dataplane.To("loopback-output") }

func (driver) Describe(*control.Build) iface.Info {
	return iface.Info{MTU: 1500, MaxMTU: iface.MaxMTU, Carrier: true}
}

func build(b *control.Build) error {
	links := iface.Running(b.Running).All
	if !slices.ContainsFunc(links, func(l *iface.Link) bool { return l.Driver.Kind() == Kind }) {
		return nil
	}
	// A bridge behind a loopback has somebody to answer only if some device has.
	alone := !slices.ContainsFunc(links, func(l *iface.Link) bool { return !l.Virtual() && !l.Info.Simulated })
	for _, link := range links {
		if link.Driver.Kind() == Kind {
			link.Info.Simulated = alone
		}
	}
	b.Graph.Add(dataplane.Spec{
		Name:     "loopback-output",
		Help:     "Passes what the router sends by a loopback to that one's bridge.",
		Edges:    []dataplane.Target{dataplane.Drop("loopback leads nowhere")},
		Dispatch: Wired,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			edges := iface.OutputEdges(s)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					b.In[r], b.Next[r], b.VRF[r] = b.Out[r], *edges.At(b.Out[r]), 0
					b.Flags[r] &= vector.Captured
				}
			}}, nil
		},
	})
	return nil
}
