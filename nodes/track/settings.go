package track

import (
	"cmp"
	"fmt"
	"io"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane/control"
)

const defaultLimit = 2_000_000

// Settings is how flows are tracked.
type Settings struct {
	limit    int // 0 unless chosen
	pickup   bool
	history  bool
	timeouts conntrack.Timeouts // likewise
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
	if s.limit != 0 {
		fmt.Fprintln(w, "set conntrack limit", s.limit)
	}
	if s.pickup {
		fmt.Fprintln(w, "set conntrack tcp pickup on")
	}
	if s.history {
		fmt.Fprintln(w, "set conntrack history on")
	}
	for _, class := range timeoutClasses() {
		if state := class.states[0]; s.timeouts[state] != 0 {
			fmt.Fprintln(w, "set conntrack timeout", class.name, s.timeouts[state])
		}
	}
}

// effectiveTimeouts returns those of plain flows, and of translated ones. A choice holds for both.
func (s *Settings) effectiveTimeouts() [2]conntrack.Timeouts {
	both := [2]conntrack.Timeouts{conntrack.DefaultTimeouts(), conntrack.TranslatedTimeouts()}
	for state, chosen := range s.timeouts {
		both[0][state], both[1][state] = cmp.Or(chosen, both[0][state]), cmp.Or(chosen, both[1][state])
	}
	return both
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
