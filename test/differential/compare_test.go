package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// state is that of a TCP flow, as `show flows` names it.
type state string

const (
	none        state = "none"
	synSent     state = "syn-sent"
	synBoth     state = "syn-both"
	synReceived state = "syn-received"
	established state = "established"
	finWait     state = "fin-wait"
	halfClosed  state = "half-closed"
	lastAck     state = "last-ack"
	timeWait    state = "time-wait"
	closed      state = "closed"
	refused     state = "refused"
)

func (s state) in(states ...state) bool { return slices.Contains(states, s) }
func (s state) opening() bool           { return s.in(synSent, synBoth, synReceived) }
func (s state) closing() bool           { return s.in(finWait, halfClosed, lastAck, timeWait) }

// outcome is what a tracker did with a packet, and the state that this left.
type outcome struct {
	passed bool
	state  state
}

func (o outcome) String() string {
	return map[bool]string{false: "drop ", true: "pass "}[o.passed] + string(o.state)
}

// step is a packet of a conversation, and what both trackers made of it.
type step struct {
	packet
	weft, linux outcome
	// heeded says that Linux accepted the segment, where it might have passed it and ignored it.
	heeded bool
	// last is the step before. That of the first has no packet and no flow.
	last *step
}

// agreed is true of equal verdicts and matching states. The stages of closing match each other,
// since weft follows each FIN and Linux counts them; and Linux keeps no flow that was reset unanswered.
func (s *step) agreed() bool {
	w, l := s.weft.state, s.linux.state
	return s.weft.passed == s.linux.passed &&
		(w == l || w.closing() && l.closing() || w.in(refused, closed) && l.in(none, closed))
}

// pair is the two trackers.
type pair struct {
	t     *testing.T
	weft  weft
	linux *linux
}

func newPair(t *testing.T, pickup bool) pair {
	t.Helper()
	return pair{t: t, linux: newLinux(t, pickup), weft: newWeft(t, pickup)}
}

func (p pair) run(c conversation) (steps []*step) {
	ours := p.weft.judge(c)
	theirs, err := p.linux.judge(c)
	if err != nil {
		p.t.Fatalf("%s: %v", c.name, err)
	}
	last := &step{weft: outcome{state: none}, linux: outcome{state: none}}
	for i, packet := range c.packets {
		heeded := theirs[i].passed && (i == 0 || theirs[i].accepted != theirs[i-1].accepted)
		last = &step{packet, ours[i], outcome{theirs[i].passed, theirs[i].state}, heeded, last}
		steps = append(steps, last)
	}
	return steps
}

// compare returns the steps on which the trackers agree. They end at a deliberate difference, after
// which the two no longer know the same things, or at an error, which is any other.
func compare(steps []*step) (agreed []*step, _ *difference, _ error) {
	for i, s := range steps {
		d := recognise(s)
		switch {
		case d == nil && !s.agreed():
			return steps[:i], nil, fmt.Errorf("the trackers differ:\n%s", transcript(steps[:i+1]))
		case d != nil && (!d.mends || !mended(steps[i:])):
			return steps[:i], d, nil
		}
	}
	return steps, nil, nil
}

// mended reports whether the first step has one verdict, and the next leaves both in a new handshake.
func mended(steps []*step) bool {
	return len(steps) > 1 && steps[0].weft.passed == steps[0].linux.passed && steps[1].agreed() && steps[1].weft.state.opening()
}

func transcript(steps []*step) string {
	var text strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&text, "weft %-17v  Linux %-17v  %v\n", s.weft, s.linux, s.packet)
	}
	return text.String()
}
