package track

import (
	"fmt"
	"io"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane/control"
)

const defaultLimit = 2_000_000

// Settings is how flows are tracked.
type Settings struct {
	limit    int
	pickup   bool
	history  bool
	timeouts conntrack.Timeouts
}

// timeoutClass is states whose timeout one command sets.
type timeoutClass struct {
	name   string
	states []conntrack.State
}

func timeoutClasses() []timeoutClass {
	type states = []conntrack.State
	return []timeoutClass{
		{"udp-unreplied", states{conntrack.UDPUnreplied}},
		{"udp", states{conntrack.UDPReplied}},
		{"icmp", states{conntrack.ICMPUnreplied, conntrack.ICMPReplied}},
		{"other", states{conntrack.OtherUnreplied, conntrack.OtherReplied}},
		{"syn-sent", states{conntrack.SynSent, conntrack.SynBoth}},
		{"syn-received", states{conntrack.SynReceived}},
		{"established", states{conntrack.Established}},
		{"fin-wait", states{conntrack.FinWait}},
		{"half-closed", states{conntrack.HalfClosed}},
		{"last-ack", states{conntrack.LastAck}},
		{"time-wait", states{conntrack.TimeWait}},
		{"closed", states{conntrack.Closed, conntrack.Refused}},
	}
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return new(*s) }

// Write implements [control.Settings].
func (s *Settings) Write(_ *control.Config, w io.Writer) {
	if s.limit != defaultLimit {
		fmt.Fprintln(w, "set conntrack limit", s.limit)
	}
	if s.pickup {
		fmt.Fprintln(w, "set conntrack tcp pickup on")
	}
	if s.history {
		fmt.Fprintln(w, "set conntrack history on")
	}
	defaults := conntrack.DefaultTimeouts()
	for _, class := range timeoutClasses() {
		if state := class.states[0]; s.timeouts[state] != defaults[state] {
			fmt.Fprintln(w, "set conntrack timeout", class.name, s.timeouts[state])
		}
	}
}

func setLimit(tx *control.Tx, a *command.Args) (err error) {
	control.Edit[*Settings](tx).limit, err = a.Get("flows").Within(1, conntrack.MaxFlows)
	return err
}

func setTimeout(tx *control.Tx, a *command.Args) error {
	seconds, err := a.Get("seconds").Within(1, conntrack.MaxTimeout)
	for _, class := range timeoutClasses() {
		if a.Has(class.name) {
			for _, state := range class.states {
				control.Edit[*Settings](tx).timeouts[state] = uint32(seconds)
			}
		}
	}
	return err
}
