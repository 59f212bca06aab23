// Package dataplane runs graphs of nodes over vectors of packets. It knows no protocol.
//
// A [Graph] is inert: a list of [Spec] values. [Engine.Plan] validates it, makes one [Node] of each
// spec for each worker, and orders them; [Engine.Publish] switches the workers to the plan. A
// [Worker] is stepped by whoever owns the clock: a pinned thread, a replay or a test.
package dataplane

import "weft/vector"

// Row numbers a packet within the vector that a node is working on.
type Row = vector.Row

// Kind says where in a graph a node can stand.
type Kind uint8

const (
	// Processing nodes take rows from other nodes and pass them on.
	Processing Kind = iota
	// Input nodes fill vectors. No edge may lead to one.
	Input
	// Output nodes give packets to a device. They run last, and no edge leads on from them.
	Output
)

func (k Kind) String() string { return [...]string{"processing", "input", "output"}[k] }

// Spec declares a node. Counters, traces, the graph listing and the reference derive from it.
type Spec struct {
	Name string
	Help string
	Kind Kind
	// Feature is filled in for it, with the name of the feature that added it.
	Feature string
	// Edges lists where rows can go, indexed by [Edge]. A row takes edge 0 unless the node says otherwise.
	Edges []Target
	// Dispatch, if set, gives the node a further edge for each hook at that point. See [Setup.Hooks].
	Dispatch Point
	// Holds is how many packets the node may have waiting on a [Hold] edge, on each worker.
	Holds int
	// Heir, if set, names the node that is given those packets once a plan lacks this one.
	Heir string
	// Slow, if set, makes it a node that may block and allocate. It has a Work function in place of
	// Process, and a queue of Holds packets on each worker.
	Slow Overflow
	// Patient marks an input that loses nothing by waiting, such as a file or a stream socket.
	Patient bool
	// Paced marks a node that measures rates by [Batch.Now], so that a replay must not put packets of
	// different times in one vector.
	Paced bool
	// Entry marks a node that needs nothing of earlier ones, so that an edit may lead any edge to it.
	Entry bool
	// Gives and Needs name what one node finds out for later ones, and keeps only until the vector is
	// done. A graph in which a queue stands between the two is refused.
	Gives, Needs string
	// Incidental marks a node that depends on the machine or its devices. No edit may name it, so that
	// a configuration means the same wherever it runs.
	Incidental bool
	// A node that panics [MaxPanics] times is taken out, and its packets are dropped. With FailOpen
	// they take edge 0 instead. A Vital node is never taken out.
	FailOpen, Vital bool
	// Describe, if set, says in a trace what the node decided, given the packet as the node left it.
	Describe func(*vector.Packet) string
	// New makes the node for one worker. It runs off the workers, each time the graph is planned,
	// while the node's predecessor may still be running; lasting state comes from [Keep].
	New func(*Setup) (Node, error)

	loose bool
}

// Node is a spec at work on one worker. Its functions, but for Work, must not block or allocate.
type Node struct {
	// Process names an edge in b.Next for each row that is not to take edge 0. Rows come in arrival
	// order. Every node has it, but for inputs and slow ones.
	Process func(b *Batch, rows []Row)
	// Work is given the packets of a slow node one at a time, in order, on a goroutine of its own. It
	// returns the edge that each takes.
	Work func(p *vector.Packet, frame []byte) Edge
	// Poll adds packets to the empty vector. Every input node has it.
	Poll func(b *Batch)
	// Tick, if set, is called in every idle round, every 20 µs while packets keep coming, and in the next
	// round if it calls [Batch.StayAwake]. A running daemon has at least ten rounds a second.
	Tick func(b *Batch)
	// Start, if set, is called once on the worker, before the plan takes its first packet.
	Start func()
	// WakeOn lists descriptors that end the worker's sleep by becoming readable.
	WakeOn []int
}

// Stateless is the New of a node that is nothing but its Process.
func Stateless(process func(b *Batch, rows []Row)) func(*Setup) (Node, error) {
	return func(*Setup) (Node, error) { return Node{Process: process}, nil }
}

// Edge numbers one of a node's ways out.
type Edge uint16

// Target is where an edge leads.
type Target struct {
	action action
	name   string // of a node, or a reason to drop
	chain  Chain
	rank   Rank
}

type action uint8

const (
	undeclared action = iota
	pass
	queue
	wait
	hold
	drop
	consume
	sent
)

// To leads to the named node.
func To(node string) Target { return Target{action: pass, name: node} }

// Along leads to the first node of the chain whose rank is above the given one.
func Along(chain Chain, after Rank) Target { return Target{action: pass, chain: chain, rank: after} }

// Queued leads where a [To] or [Along] target does, but in a later vector, and perhaps on another
// worker. It is the kind of edge that [Batch.Hand] and [Batch.Emit] take.
func Queued(t Target) Target {
	t.action = queue
	return t
}

// Wait brings the row back to the same node once the rows that went ahead have passed every node
// with an edge back to it. The first row that a node is given cannot wait.
func Wait() Target { return Target{action: wait} }

// Hold keeps the packet until the node calls [Batch.Release].
func Hold() Target { return Target{action: hold} }

// Drop discards the packet, and counts it under the reason.
func Drop(reason string) Target { return Target{action: drop, name: reason} }

// Consume discards a packet that has done its job.
func Consume() Target { return Target{action: consume} }

// Sent records that a device has taken the packet, and will free its buffer. It cannot be edge 0,
// so that a node which panics midway has marked exactly the rows that it gave away.
func Sent() Target { return Target{action: sent} }

// Chain is a place on the packet's way where features insert nodes without knowing of each other.
type Chain struct {
	Name string
	End  string // the node that follows the last member
	// Settled is the last rank at which a [Spec.Incidental] node can join.
	Settled Rank
}

// Rank orders the members of a chain. Ranks are above 0, so Along(chain, 0) enters the chain.
type Rank int

// Point names a table of edges that features fill in by key, such as one by EtherType.
type Point string
