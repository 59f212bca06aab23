package shape

import (
	"fmt"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
)

// The edges of a shaper.
const (
	atOnce dataplane.Edge = iota
	delayed
	toOwner
	toQueue                                      // the first of one for each class
	overflow = toQueue + dataplane.Edge(classes) // likewise
)

func build(b *control.Build) error {
	s, workers := control.Read[*Settings](b.Config), b.Engine.Workers()
	links, owners := iface.Running(b.Running), map[int]bool{}
	for id := range s.shapers {
		owners[ownerOf(*links.ByID.At(id), workers)] = true
	}
	if len(owners) == 0 {
		return nil
	}
	budgets := make([]*budget, workers)
	for i := range budgets {
		budgets[i] = newBudget(b.Engine.Pool(), len(owners))
	}
	for _, link := range links.All {
		if d, ok := s.shapers[link.ID]; ok {
			add(b.Graph, link, newProfile(d, ownerOf(link, workers), budgets[0]), budgets)
		}
	}
	return nil
}

// ownerOf chooses the worker that shapes a link: one, since priority needs one place that sees every
// packet, and if possible one that has a queue on the device.
func ownerOf(link *iface.Link, workers int) int {
	if link.Info.Queues > 0 && !link.Virtual() {
		workers = min(workers, link.Info.Queues)
	}
	return int(link.ID) % workers
}

// profile is what follows from a definition.
type profile struct {
	classes classMap
	tariff  meter.Tariff
	owner   int
	// A queue is full at either.
	length  meter.Span
	packets int
}

func newProfile(d definition, owner int, b *budget) *profile {
	const leastPackets, shortFrameBits = 4, 8 * 128
	room := d.rate.In(d.queue, leastPackets)
	packets := room.Count
	if !room.Packets {
		packets /= shortFrameBits
	}
	return &profile{
		classes: d.classes, owner: owner, packets: int(min(packets, uint64(b.free/2+1))),
		tariff: meter.NewTariff(d.rate, d.effectiveBurst(), d.overhead), length: meter.NewTariff(d.rate, room, 0).Depth,
	}
}

// add gives a link a node that decides, and for each class one that holds packets for it.
func add(g *dataplane.Graph, link *iface.Link, p *profile, budgets []*budget) {
	name, onward := link.Name+"-shaper", dataplane.Along(link.Leaving(), iface.RankShape)
	shapers := make([]shaper, len(budgets))
	edges := []dataplane.Target{atOnce: onward, delayed: dataplane.Queued(onward), toOwner: dataplane.Queued(dataplane.To(name))}
	for c := range classes {
		edges = append(edges, dataplane.To(name+"-"+c.String()))
		g.Add(dataplane.Spec{
			Name: name + "-" + c.String(), Help: "Holds packets until the shaper sends them.", Incidental: true,
			Holds: p.packets, Heir: link.Leaving().End, Edges: []dataplane.Target{dataplane.Hold()},
			New: func(s *dataplane.Setup) (dataplane.Node, error) {
				shapers[s.Worker].queues[c].held = s.Held()
				return dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}}, nil
			},
		})
	}
	for c := range classes {
		edges = append(edges, dataplane.Drop(fmt.Sprint("shaper's ", c, " queue is full")))
	}
	g.Add(dataplane.Spec{
		Name: name, Help: "Sends frames at the interface's rate, the more urgent first.", Paced: true, Edges: edges,
		New: func(s *dataplane.Setup) (_ dataplane.Node, err error) {
			n := &shapers[s.Worker]
			n.profile, n.budget = p, budgets[s.Worker]
			n.ledger, err = dataplane.Keep(s, ledgerName(link.Interface), func() (*ledger, error) { return &ledger{}, nil })
			if s.Worker != p.owner { // it may have been the owner, and have packets left
				return dataplane.Node{Process: n.handOver, Start: n.start, Tick: n.tick}, err
			}
			return dataplane.Node{Process: n.process, Start: n.start, Tick: n.tick}, err
		},
	})
	g.Join(link.Leaving(), iface.RankShape, name)
}

func ledgerName(i *iface.Interface) string { return fmt.Sprint("shaper ", i.ID) }
