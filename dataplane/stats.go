package dataplane

import (
	"fmt"
	"slices"
	"time"
)

// Totals accounts for every packet: Received plus Generated equals all the rest.
type Totals struct {
	Received  uint64 `json:"received" metric:"counter" help:"Packets that input nodes took from devices."`
	Generated uint64 `json:"generated" metric:"counter" help:"Packets that nodes made."`
	Sent      uint64 `json:"sent" metric:"counter" help:"Packets given to devices."`
	Consumed  uint64 `json:"consumed" metric:"counter" help:"Packets that did their job within weft."`
	Dropped   uint64 `json:"dropped" metric:"counter" help:"Packets dropped, for any reason."`
	Held      uint64 `json:"held" metric:"gauge" help:"Packets held by a node, or in a queue between workers."`

	orphans uint64
}

// Totals adds up all workers. While packets are moving the sum is not of one instant.
func (e *Engine) Totals() (sum Totals) {
	e.VisitAll(func(w *Worker) {
		sum.Received += w.totals.Received
		sum.Generated += w.totals.Generated
		sum.Sent += w.totals.Sent
		sum.Consumed += w.totals.Consumed
		sum.Dropped += w.totals.Dropped
		for _, q := range w.inbox {
			sum.Held += uint64(q.Len())
		}
		for s := range w.instance.nodes {
			sum.Held += uint64(s.holding())
		}
	})
	return sum
}

func (s *step) holding() int {
	switch {
	case s.held != nil:
		return int(s.held.tail - s.held.head)
	case s.slow != nil:
		return int(s.slow.tail - s.slow.head)
	}
	return 0
}

// QueueStats describes one queue of packets.
type QueueStats struct {
	Name   string `json:"name" metric:"label,queue"`
	Worker int    `json:"worker" metric:"label"`
	Depth  int    `json:"depth" metric:"gauge" help:"Packets in the queue."`
	Size   int    `json:"size" metric:"gauge" help:"Packets that the queue can hold."`
	Policy string `json:"policy"`
}

// Queues describes those of nodes, and those between workers.
func (e *Engine) Queues() (queues []QueueStats) {
	for i := range e.workers {
		var in *instance
		var depths []int
		e.Visit(i, func(w *Worker) {
			in = w.instance
			for s := range in.nodes {
				if s.vertex.Holds > 0 {
					depths = append(depths, s.holding())
				}
			}
		})
		for s := range in.nodes {
			if v := s.vertex; v.Holds > 0 {
				queues, depths = append(queues, QueueStats{v.Name, i, depths[0], v.Holds, max(v.Slow, DropAndCount).String()}), depths[1:]
			}
		}
		for from, q := range e.workers[i].inbox {
			if from != i {
				queues = append(queues, QueueStats{fmt.Sprint("from worker ", from), i, q.Len(), handoffSize, DropAndCount.String()})
			}
		}
	}
	return queues
}

// Nodes returns the names of the nodes, in running order.
func (e *Engine) Nodes() (names []string) {
	for s := range e.plan.Load().instances[0].nodes {
		names = append(names, s.vertex.Name)
	}
	return names
}

// Cached returns the number of ordinary buffers in the workers' stocks.
func (e *Engine) Cached() (n int) {
	e.VisitAll(func(w *Worker) { n += w.batch.Buffers.Len() })
	return n
}

// NodeStats describes one node of the running graph, over all workers.
type NodeStats struct {
	Name, Help     string
	Feature        string
	Kind           Kind
	Calls, Packets uint64
	Edges          []EdgeStats
	// TakenOut is set if it has panicked too often.
	TakenOut bool
	// Added is set for a node of a graph edit, and Incidental for one that no edit can name.
	Added, Incidental bool
	// Timed is how long it is estimated to have worked, from a sample that stands for TimedPackets.
	Timed        time.Duration
	TimedPackets uint64
}

// EdgeStats counts the packets that left a node one way.
type EdgeStats struct {
	Label    string
	To       string // set if the edge leads to a node
	Reason   string // set if the edge drops
	Declared bool   // false for the reasons that the engine has for dropping at any node
	Packets  uint64
}

// NanosPerPacket returns the node's mean cost.
func (n *NodeStats) NanosPerPacket() float64 {
	return float64(n.Timed) / float64(max(n.TimedPackets, 1))
}

// Stats describes the nodes in running order. Packets that were on their way to a node when it
// left the graph appear last, as drops of "engine".
func (e *Engine) Stats() []NodeStats {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	plan := e.plan.Load()
	var nodes []NodeStats
	var orphans uint64
	for worker, in := range plan.instances {
		var tallies [][]*tally
		for s := range in.nodes {
			tallies = append(tallies, s.counted())
			if worker == 0 {
				nodes = append(nodes, describe(s))
			}
		}
		e.Visit(worker, func(w *Worker) {
			i := 0
			for s := range in.nodes {
				nodes[i].add(s.ledger, tallies[i])
				i++
			}
			orphans += w.totals.orphans
		})
	}
	if orphans > 0 {
		gone := Drop("its next node left the graph")
		nodes = append(nodes, NodeStats{Name: "engine", Edges: []EdgeStats{{Label: gone.label(), Reason: gone.name, Packets: orphans}}})
	}
	return nodes
}

// counted lists the step's tallies, each once: those of its edges, then the engine's.
func (s *step) counted() (tallies []*tally) {
	seen := map[*tally]bool{}
	for _, x := range s.exits {
		if !seen[x.tally] {
			seen[x.tally], tallies = true, append(tallies, x.tally)
		}
	}
	return slices.Concat(tallies, slices.DeleteFunc(slices.Clone(s.faults[:]), func(t *tally) bool { return seen[t] }))
}

func describe(s *step) NodeStats {
	n, leads := s.vertex.describe(), map[string]string{}
	for _, e := range n.Edges {
		leads[e.Label] = e.To
	}
	n.TakenOut, n.Edges = s.health.out.Load(), nil
	for _, t := range s.counted() {
		n.Edges = append(n.Edges, EdgeStats{Label: t.label, To: leads[t.label], Reason: t.reason, Declared: !slices.Contains(s.faults[:], t)})
	}
	return n
}

func (v *vertex) describe() NodeStats {
	n := NodeStats{Name: v.Name, Help: v.Help, Feature: v.Feature, Kind: v.Kind, Added: v.loose, Incidental: v.Incidental}
	for _, a := range v.edges {
		e := EdgeStats{Label: a.label(), Declared: true}
		if a.to != nil {
			e.To = a.to.Name
		} else if a.action == drop {
			e.Reason = a.name
		}
		n.Edges = append(n.Edges, e)
	}
	return n
}

// Shape describes the nodes that a graph would run, without making any.
func (g *Graph) Shape() (nodes []NodeStats, err error) {
	w, err := g.validate()
	if err != nil {
		return nil, err
	}
	for _, v := range reversePostorder(w.vertices) {
		nodes = append(nodes, v.describe())
	}
	return nodes, nil
}

// TakenOut returns the names of the nodes that have panicked too often. It visits no worker.
func (e *Engine) TakenOut() (names []string) {
	for s := range e.plan.Load().instances[0].nodes {
		if s.health.out.Load() {
			names = append(names, s.vertex.Name)
		}
	}
	return names
}

func (n *NodeStats) add(l *ledger, tallies []*tally) {
	n.Calls += l.calls
	n.Packets += l.packets
	n.Timed += l.timed
	n.TimedPackets += l.timedPackets
	for i, t := range tallies {
		n.Edges[i].Packets += t.packets
	}
}

// ClearRuntime zeroes what [Engine.Stats] reports, drops aside.
func (e *Engine) ClearRuntime() {
	e.VisitAll(func(w *Worker) {
		for s := range w.instance.nodes {
			s.effort = effort{}
			s.clearTallies(false)
		}
	})
}

// ClearDrops zeroes the counts of drops by reason.
func (e *Engine) ClearDrops() {
	e.VisitAll(func(w *Worker) {
		w.totals.orphans = 0
		for s := range w.instance.nodes {
			s.clearTallies(true)
		}
	})
}

func (s *step) clearTallies(drops bool) {
	for _, t := range s.counted() {
		if (t.reason != "") == drops {
			t.packets = 0
		}
	}
}
