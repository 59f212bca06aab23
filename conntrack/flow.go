// Package conntrack is one worker's table of flows, and the tracking of TCP connections in it.
// It keeps no clock: time is an argument.
package conntrack

import "weft/vector"

// Direction is the way that a packet goes within its flow.
type Direction uint8

// The directions.
const (
	Original Direction = iota
	Reply
)

// Path is the interfaces that a packet comes in and goes out by.
type Path struct{ In, Out vector.Interface }

// Mirror returns the path of a packet that comes back the same way.
func (p Path) Mirror() Path { return Path{In: p.Out, Out: p.In} }

// Flow is the part of a table entry that every packet touches. It fills one cache line.
type Flow struct {
	key Key
	// Paths holds, by direction, the path on which policy last admitted the flow, and Generation
	// says which policy that was. The table does not interpret them.
	Paths      [2]Path
	Generation uint32

	deadline uint32 // in the table's ticks; in a free entry, the next free one
	last     int64
	counts   [2]count
	state    State
	flags    flags
	port     uint16 // of the outside endpoint, if it is translated
	address  uint32 // likewise
}

type flags uint8

const (
	flipped flags = 1 << iota // the flip of the first packet
	translated
	greaterInside // the inside endpoint is the key's greater end
	proxied
	lasting // it never expires
	retired // it is still listed, but no longer found
	carried // its counts have outgrown 32 bits
	marked  // it has outlasted a slice
)

func (f *Flow) has(flag flags) bool { return f.flags&flag != 0 }

type count struct{ packets, bytes uint32 }

// State returns how far the flow has come.
func (f *Flow) State() State { return f.state }

// detail is the rest of an entry. Only TCP touches it after the first packet.
type detail struct {
	first int64
	tcp   connection
}

// State is how far a flow has come. It decides how long the flow may be idle.
type State uint8

// The states.
const (
	UDPUnreplied State = iota
	UDPReplied
	ICMPUnreplied
	ICMPReplied
	OtherUnreplied
	OtherReplied
	SynSent
	SynBoth // a simultaneous open
	SynReceived
	Established
	FinWait    // one side has sent a FIN
	HalfClosed // and the other has acknowledged it
	LastAck    // both have sent one
	TimeWait   // and both are acknowledged
	Closed     // by a reset
	Refused    // by a reset, before any answer
	States     // their number
)

func (s State) String() string {
	if s < SynSent {
		return [...]string{"unreplied", "replied"}[s&1]
	}
	return [...]string{"syn-sent", "syn-both", "syn-received", "established", "fin-wait", "half-closed",
		"last-ack", "time-wait", "closed", "refused"}[s-SynSent]
}
