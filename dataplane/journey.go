package dataplane

import (
	"sync/atomic"

	"weft/vector"
)

const (
	// MaxSteps is the most steps that are kept of one packet: its first ones, and its last.
	MaxSteps    = 64
	snapshotLen = 160 // enough for the headers within a tunnel
)

// TraceStep is one packet's passage through one node.
type TraceStep struct {
	Node   *Spec
	Worker int
	After  vector.Packet // its columns as the node left them

	way      *tally
	length   int
	snapshot [snapshotLen]byte
}

// Frame returns the packet's first bytes, as they entered the node, and its whole length.
func (s *TraceStep) Frame() (start []byte, length int) {
	return s.snapshot[:min(s.length, snapshotLen)], s.length
}

// Outcome returns the label of the edge that it took.
func (s *TraceStep) Outcome() string { return s.way.label }

// Reason returns why it was dropped, if it was.
func (s *TraceStep) Reason() string { return s.way.reason }

// Ends reports whether it was dropped, consumed or sent.
func (s *TraceStep) Ends() bool {
	return s.way.action == drop || s.way.action == consume || s.way.action == sent
}

// Detail returns what the node has to say of its decision, if anything.
func (s *TraceStep) Detail() string {
	if s.Node.Describe == nil {
		return ""
	}
	return s.Node.Describe(&s.After)
}

// journey is the steps of one packet. It belongs to whichever worker has the packet.
type journey struct {
	taken    atomic.Bool
	number   atomic.Uint32 // within the trace; 0 until it is known to be wanted
	finished atomic.Uint32 // steps that will not change any more
	next     int
	steps    [MaxSteps]TraceStep
}

// close ends the step in hand, and returns it.
func (j *journey) close(way *tally, after vector.Packet) *TraceStep {
	s := &j.steps[j.next]
	if s.way, s.After = way, after; s.Ends() || j.next < MaxSteps-1 {
		j.next++
		j.finished.Store(uint32(j.next))
	}
	return s
}
