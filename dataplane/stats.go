package dataplane

import (
	"fmt"
	"slices"
	"time"
)

// Totals accounts for every packet: Received plus Generated equals all the rest.
type Totals struct {
	Received  uint64 `json:"received"`
	Generated uint64 `json:"generated"`
	Sent      uint64 `json:"sent"`
	Consumed  uint64 `json:"consumed"`
	Dropped   uint64 `json:"dropped"`
	Held      uint64 `json:"held"` // by a node, or in a queue between workers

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
	Name   string `json:"name"`
	Worker int    `json:"worker"`
	Depth  int    `json:"depth"`
	Size   int    `json:"size"`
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
	Kind           Kind
	Calls, Packets uint64
	Edges          []EdgeStats
	// TakenOut is set if it has panicked too often.
	TakenOut bool

	timed        time.Duration
	timedPackets uint64
}

// EdgeStats counts the packets that left a node one way.
type EdgeStats struct {
	Label    string
	Reason   string // set if the edge drops
	Declared bool   // false for the reasons that the engine has for dropping at any node
	Packets  uint64
}

// NanosPerPacket returns the node's mean cost.
func (n *NodeStats) NanosPerPacket() float64 {
	return float64(n.timed) / float64(max(n.timedPackets, 1))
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
		nodes = append(nodes, NodeStats{Name: "engine", Edges: []EdgeStats{{gone.label(), gone.name, false, orphans}}})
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
	n := NodeStats{Name: s.vertex.Name, Help: s.vertex.Help, Kind: s.vertex.Kind, TakenOut: s.health.out.Load()}
	for _, t := range s.counted() {
		n.Edges = append(n.Edges, EdgeStats{Label: t.label, Reason: t.reason, Declared: !slices.Contains(s.faults[:], t)})
	}
	return n
}

func (n *NodeStats) add(l *ledger, tallies []*tally) {
	n.Calls += l.calls
	n.Packets += l.packets
	n.timed += l.timed
	n.timedPackets += l.timedPackets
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
