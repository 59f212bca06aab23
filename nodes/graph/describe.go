package graph

import (
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

// Row is a node as `show graph` gives it. The JSON has all that it takes to draw and edit the graph.
type Row struct {
	Node    string   `json:"node"`
	Kind    string   `json:"kind"`
	State   string   `json:"state"`
	Next    []string `json:"next"`
	Drops   []string `json:"drops" table:"-"`
	Help    string   `json:"help" table:"-"`
	Feature string   `json:"feature" table:"-"`
	// Added is the name given to `graph add`, which all nodes of a group share, and Type is what followed it.
	Added    string `json:"added,omitempty" table:"-"`
	Type     string `json:"type,omitempty" table:"-"`
	Editable bool   `json:"editable" table:"-"`
	Edited   bool   `json:"edited" table:"-"` // `graph reset` has something to undo

	Calls        uint64 `json:"calls" table:"-"`
	Packets      uint64 `json:"packets" table:"-"`
	TimedNanos   int64  `json:"timed_ns" table:"-"`
	TimedPackets uint64 `json:"timed_packets" table:"-"`
	// Sent counts packets by the next node, and Dropped by those reasons that have had any.
	Sent    map[string]uint64 `json:"to" table:"-"`
	Dropped map[string]uint64 `json:"dropped" table:"-"`
}

// Describe returns the rows for the nodes of a configuration.
func Describe(c *control.Config, nodes []dataplane.NodeStats) (rows []Row) {
	s := &Settings{}
	for part := range c.All() { // a build may leave this feature out
		if found, ok := part.(*Settings); ok {
			s = found
		}
	}
	for _, n := range nodes {
		r := Row{
			Node: n.Name, Kind: n.Kind.String(), State: "running", Next: []string{}, Drops: []string{}, Help: n.Help, Feature: n.Feature,
			Calls: n.Calls, Packets: n.Packets, TimedNanos: n.Timed.Nanoseconds(), TimedPackets: n.TimedPackets,
			Editable: !n.Incidental, Sent: map[string]uint64{}, Dropped: map[string]uint64{},
		}
		if n.TakenOut {
			r.State = "taken-out"
		}
		name := n.Name
		if n.Added {
			name, _, _ = strings.Cut(name, "/")
			if d, err := s.added(name); err == nil {
				r.Added, r.Type = name, command.Join(d.words)
			}
		}
		r.Edited = slices.ContainsFunc(s.edits, func(e edit) bool { return e.node == name })
		for _, e := range n.Edges {
			r.addEdge(e)
		}
		rows = append(rows, r)
	}
	return rows
}

func (r *Row) addEdge(e dataplane.EdgeStats) {
	if e.Reason == "" {
		r.Next = append(r.Next, e.Label)
	} else if e.Declared {
		r.Drops = append(r.Drops, e.Reason)
	}
	if e.To != "" {
		r.Sent[e.To] += e.Packets
	} else if e.Reason != "" && e.Packets > 0 {
		r.Dropped[e.Reason] += e.Packets
	}
}
