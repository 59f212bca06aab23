package conntrack

// Timeouts is how many seconds a flow may be idle in each state.
type Timeouts [States]uint32

// MaxTimeout is the longest timeout, 30 days.
const MaxTimeout = 30 * 24 * 3600

// The least timeouts that a NAT may have for TCP (RFC 5382 REQ-5).
const natEstablished, natTransitory = 2*3600 + 4*60, 4 * 60

// doubtfulTimeouts caps the timeout of a connection whose peer ought to be answering, and may be
// gone. The second is for translated flows.
var doubtfulTimeouts = [2]uint32{300, natEstablished}

// DefaultTimeouts returns Linux's, except that a half-closed connection is given an hour.
func DefaultTimeouts() Timeouts {
	return Timeouts{
		UDPUnreplied: 30, UDPReplied: 120, ICMPUnreplied: 30, ICMPReplied: 30, OtherUnreplied: 600, OtherReplied: 600,
		SynSent: 120, SynBoth: 120, SynReceived: 60, Established: 5 * 24 * 3600,
		FinWait: 120, HalfClosed: 3600, LastAck: 30, TimeWait: 120, Closed: 10, Refused: 10,
	}
}

// TranslatedTimeouts returns the defaults, raised to what RFC 4787 REQ-5, RFC 5382 REQ-5 and
// RFC 5508 REQ-2 ask of a NAT.
func TranslatedTimeouts() Timeouts {
	t := DefaultTimeouts()
	for state := SynSent; state < States; state++ {
		t[state] = max(t[state], natTransitory)
	}
	t[UDPUnreplied], t[UDPReplied], t[ICMPUnreplied], t[ICMPReplied] = 300, 300, 60, 60
	t[FinWait], t[HalfClosed] = natEstablished, natEstablished // data may still flow one way
	return t
}
