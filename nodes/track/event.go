package track

import (
	"weft/conntrack"
	"weft/vector"
)

// Kind is a kind of event, or a set of kinds.
type Kind uint16

// The kinds. Each says which fields of [Event] it fills in beside Time, Now and the Record.
const (
	// FlowStart is a flow's first packet, or a packet that would have started one: Verdict, and Rule if
	// one decided. Every attempt is an event, so a denied SYN that is sent again makes two.
	FlowStart Kind = 1 << iota
	// FlowEnd follows each start that was [Permitted] or [Observed], and each restored flow: Ending and
	// Back. Its Time is when the flow's timeout ran out, or else when it was ended; Last is its last
	// packet. Flows that are open when a daemon stops have none, since they may go on in the next.
	FlowEnd
	// FlowSlice accounts for a flow's packets since its last one: Slice, Back, and Ending, which is 0 for
	// the active timeout, Idle for the idle one too, and Unfinished for [Flush]. See [Subscriber.Active].
	FlowSlice
	// Flowless is a watched or metered packet that no flow counts: a later fragment, an ICMP message that
	// is no query, or one for which there was no room. For ICMP the destination port is its type and code.
	Flowless
	// SessionCreated and SessionDeleted are the start and the end of a translated flow: Inbound.
	SessionCreated
	SessionDeleted
	// BlockAllocated and BlockReleased have the subscriber as Src, and ports from that of Outside to
	// LastPort. A release has no interfaces.
	BlockAllocated
	BlockReleased
	// OverQuota (a subscriber's), SessionLimit (the NAT's), PortsExhausted (on the address in Outside,
	// if there is a single one) and AddressesExhausted each come with a FlowStart that is [NoTranslation].
	OverQuota
	SessionLimit
	PortsExhausted
	AddressesExhausted
	// Watermark says that every FlowEnd of this worker with an earlier Time has been reported, and has
	// no Record. It comes each millisecond, or at least ten times a second from an idle daemon, if any
	// flows are tracked. Expired flows are found by a sweep of 256 entries a millisecond, so it trails
	// Now by at most 2 ms and 1 s for each 128,000 entries that the worker's tables have ever held.
	// One more, with an Ending, follows the flows of a table that a change has done away with.
	Watermark

	// NATEvents is all the kinds that a NAT reports.
	NATEvents = SessionCreated | SessionDeleted | BlockAllocated | BlockReleased | OverQuota | SessionLimit | PortsExhausted | AddressesExhausted
)

func (k Kind) String() string {
	for i, name := range [...]string{
		"flow-start", "flow-end", "flow-slice", "flowless", "session-created", "session-deleted", "block-allocated",
		"block-released", "over-quota", "session-limit", "ports-exhausted", "addresses-exhausted", "watermark",
	} {
		if k == 1<<i {
			return name
		}
	}
	return ""
}

// Verdict is what became of an attempt to start a flow.
type Verdict uint8

// The verdicts.
const (
	Permitted Verdict = iota + 1
	// Observed flows are those of monitor interfaces.
	Observed
	Denied
	Rejected
	// NoRoom means a full table. A packet that was only to be metered has still passed.
	NoRoom
	// OverRate means that the source opens flows faster than its rule allows.
	OverRate
	NoTranslation
)

func (v Verdict) String() string {
	return [...]string{"", "permit", "observe", "deny", "reject", "no-room", "over-rate", "no-translation"}[v]
}

// Event is something that has happened to a flow, or in the NAT. It lasts only for the call that it is given to.
type Event struct {
	// Record has inside addresses. For an attempt it has the one packet, and no State.
	conntrack.Record
	Kind       Kind
	Verdict    Verdict
	Ending     conntrack.Ending
	Inbound    bool // the inside end of a translated flow is its destination
	FromAnswer bool // the first packet of an ICMP flow was a reply
	LastPort   uint16
	Limit      uint32 // that was met, in OverQuota and SessionLimit
	// Back is the path of the replies.
	Back conntrack.Path
	// Time is the event's own, and Now the worker's clock, in nanoseconds since 1970.
	Time, Now int64
	Rule      string
	Slice     conntrack.Slice
}

// setPacket makes the event one about a packet, whose way out is given.
func (e *Event) setPacket(v *vector.Vector, r vector.Row, out vector.Interface) {
	src, dst := v.Addresses(r)
	sport, dport := portsOf(v, r)
	*e = Event{Time: v.Time[r], Record: conntrack.Record{
		Tuple: tupleOf(src, dst, sport, dport, v.Proto[r]), VRFs: [2]vector.VRF{v.VRF[r], v.VRF[r]},
		Path: conntrack.Path{In: v.In[r], Out: out}, First: v.Time[r], Last: v.Time[r],
		Packets: [2]uint64{1}, Bytes: [2]uint64{uint64(v.IPLength(r))},
	}}
}
