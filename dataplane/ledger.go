package dataplane

import "time"

// ledger is what the engine keeps for one node on one worker. It outlasts plans.
type ledger struct {
	effort
	health  *health
	faults  [faultKinds]*tally
	tallies map[string]*tally // by label; workers reach them only through pointers
}

// effort is what a node has done, and the time that a sample of it took.
type effort struct {
	calls, packets         uint64
	sampleAt, sampledCalls uint64
	timedPackets           uint64
	timed                  time.Duration
}

// tally counts the packets that left a node one way.
type tally struct {
	packets uint64
	action  action
	probed  probeSet
	label   string
	reason  string // if they were dropped
}

// The engine's own reasons to drop, which any node can have.
const (
	panicked = iota
	noSuchEdge
	waitsForNothing
	hopLimit
	queueFull
	takenOut
	faultKinds
)

func newLedger() *ledger {
	l := &ledger{health: &health{}, tallies: map[string]*tally{}}
	for fault, reason := range [faultKinds]string{
		panicked:        "node panicked",
		noSuchEdge:      "node named an edge that it lacks",
		waitsForNothing: "node made its first row wait",
		hopLimit:        "too many hops in the graph",
		queueFull:       "queue full",
		takenOut:        "node has been taken out",
	} {
		l.faults[fault] = l.tally(Drop(reason))
	}
	return l
}

func (l *ledger) tally(t Target) *tally {
	label := t.label()
	if l.tallies[label] == nil {
		l.tallies[label] = &tally{label: label, action: t.action}
		if t.action == drop {
			l.tallies[label].reason = t.name
		}
	}
	return l.tallies[label]
}

// Reading the clock costs as much as several packets, so after its first calls a node is timed once
// in so much work: every 17th full vector, or every 257th single packet.
const alwaysTimed, workPerCall, workPerSample = 64, 16, 4360

var epoch = time.Now()

// begin returns the time, or 0 if this call is not to be timed.
func (l *ledger) begin() time.Duration {
	if l.packets+workPerCall*l.calls >= l.sampleAt {
		return time.Since(epoch)
	}
	return 0
}

func (l *ledger) end(began time.Duration, packets int) {
	if began != 0 {
		l.sample(time.Since(epoch)-began, packets)
	}
	l.calls++
	l.packets += uint64(packets)
}

// sample counts a timed call once for each call that it stands for. Otherwise the first calls,
// which take the page faults, would weigh in the mean many times over.
func (l *ledger) sample(took time.Duration, packets int) {
	weight := l.calls + 1 - l.sampledCalls
	l.timed += time.Duration(weight) * took
	l.timedPackets += weight * uint64(packets)
	if l.sampledCalls = l.calls + 1; l.calls >= alwaysTimed {
		l.sampleAt = l.packets + workPerCall*l.calls + workPerSample
	}
}
