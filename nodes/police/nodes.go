package police

import (
	"cmp"
	"fmt"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// table is the policer of each interface, or nil.
type table struct {
	vector.PerInterface[*Policer]
	used bool
}

func (t *table) set(id vector.Interface, p *Policer) { *t.At(id), t.used = p, t.used || p != nil }

func build(b *control.Build) error {
	s := control.Read[*Settings](b.Config)
	policers, err := prepare(b, s)
	if control.Share(b, policers); err != nil || len(s.applied) == 0 {
		return err
	}
	var devices, subinterfaces, sources, destinations table
	for _, i := range iface.All(b.Config) {
		at := func(d direction, perSubscriber bool) *Policer {
			return policers.ByName[s.applied[place{i.ID, d, perSubscriber}]]
		}
		if i.Driver.Kind() == subinterfaceKind {
			subinterfaces.set(i.ID, at(input, false))
		} else {
			devices.set(i.ID, at(input, false))
		}
		if link := *iface.Running(b.Running).ByID.At(i.ID); link.Switch != 0 && cmp.Or(at(input, true), at(output, true)) != nil {
			return fmt.Errorf("%s's frames are not routed, so a policer per subscriber would never see them; apply it to the routed interface", i.Name)
		}
		sources.set(i.ID, at(input, true))
		destinations.set(i.ID, at(output, true))
		addOutput(b.Graph, i, at(output, false))
	}
	addInput(b.Graph, "policer-input", iface.RankPoliceDevice, &devices)
	addInput(b.Graph, "policer-sub-input", iface.RankPoliceSubinterface, &subinterfaces)
	addSubscribers(b.Graph, &sources, &destinations)
	return nil
}

// subinterfaceKind is that of interfaces whose frames are known only once their tags have been read.
const subinterfaceKind = "vlan"

// framesSpec declares a node that polices whole frames.
func framesSpec(name, help string, onward dataplane.Target, book func(*Officer, *dataplane.Batch, []dataplane.Row)) dataplane.Spec {
	const over dataplane.Edge = 1
	return dataplane.Spec{
		Name: name, Help: help, Paced: true,
		Edges: []dataplane.Target{onward, over: dataplane.Drop(Reason)},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			o, err := NewOfficer(s)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				book(o, b, rows)
				o.Judge(b, over)
			}}, err
		},
	}
}

func addInput(g *dataplane.Graph, name string, rank dataplane.Rank, policers *table) {
	if !policers.used {
		return
	}
	g.Add(framesSpec(name, "Drops received frames that are over their interface's rate.", dataplane.Along(iface.Arriving(), rank),
		func(o *Officer, b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				o.Book(b, r, *policers.At(b.In[r]), vector.Source)
			}
		}))
	g.Join(iface.Arriving(), rank, name)
}

func addOutput(g *dataplane.Graph, i *iface.Interface, p *Policer) {
	if p == nil {
		return
	}
	name := i.Name + "-policer"
	g.Add(framesSpec(name, "Drops frames that would leave over the interface's rate.", dataplane.Along(i.Leaving(), iface.RankPoliceOutput),
		func(o *Officer, b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				o.Book(b, r, p, vector.Destination)
			}
		}))
	g.Join(i.Leaving(), iface.RankPoliceOutput, name)
}

// addSubscribers polices between the two halves of a NAT, where packets have inside addresses.
func addSubscribers(g *dataplane.Graph, sources, destinations *table) {
	if !sources.used && !destinations.used {
		return
	}
	const name, over = "policer-subscriber", dataplane.Edge(2)
	g.Add(dataplane.Spec{
		Name: name, Help: "Drops routed packets that are over their subscriber's rate.", Paced: true,
		Edges: []dataplane.Target{
			dataplane.Along(ip.V4.Forwarded(), ip.RankPolice), dataplane.Along(ip.V6.Forwarded(), ip.RankPolice), over: dataplane.Drop(Reason),
		},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			o, err := NewOfficer(s)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					b.Next[r] = ip.Side(b, r)
					o.Book(b, r, *sources.At(b.In[r]), vector.Source)
				}
				o.Judge(b, over)
				for _, r := range rows {
					if b.Next[r] != over {
						o.Book(b, r, *destinations.At(b.Out[r]), vector.Destination)
					}
				}
				o.Judge(b, over)
			}}, err
		},
	})
	for _, v := range ip.Versions() {
		g.Join(v.Forwarded(), ip.RankPolice, name)
	}
}
