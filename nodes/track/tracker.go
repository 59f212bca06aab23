package track

import (
	"cmp"
	"fmt"
	"slices"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Zones of the flow table.
const (
	Routed conntrack.Zone = iota
	Monitored
)

// Standing is what tracking has made of a packet.
type Standing uint8

// The standings.
const (
	// Tracked packets have been counted in their flow.
	Tracked Standing = iota
	// Unjudged packets have a flow, but policy has changed since it was admitted, or it has not been
	// admitted from this interface. They have not touched it. The judge sends them back to [Node].
	Unjudged
	// Related packets are ICMP errors about a flow.
	Related
	// Opening packets could start a flow. If they have one, it is a finished TCP connection.
	Opening
	// Stray packets have no flow, and cannot start one.
	Stray
)

// NoInterface equals no packet's interface.
const NoInterface = conntrack.NoInterface

// Tracker is one worker's flow table, and what is known of each row of the vector in hand.
type Tracker struct {
	dataplane.Collected
	conntrack.Lookup
	Table    *conntrack.Table
	Standing [vector.Size]Standing
	// The judge sets its Generation.
	conntrack.Admission
	// Translator is nil without NAT.
	Translator Translator
	*Reporter

	placer  *placer      // nil without VRFs
	links   *iface.Links // for their names
	ending  [vector.Size]conntrack.Binding
	sweptAt int64
	unswept int // entries that the sweep is behind by

	worker       int
	onEnd        func(conntrack.ID, conntrack.Ending, int64) // made once, since making it allocates
	closing      bool                                        // the input has ended
	active, idle int64
	sliced       conntrack.ID
	// Every flow that ended before the horizon has been reported. A lap of the sweep moves it to that lap's start.
	horizon, lapStart int64
	lapped            int
}

const trackerName = "flow tracker"

// Attach returns the worker's tracker, and a node that keeps it going, which lacks only its Process.
func Attach(s *dataplane.Setup, running *control.Running) (*Tracker, dataplane.Node, error) {
	return attach(s, running, trackerName)
}

func attach(s *dataplane.Setup, running *control.Running, name string) (*Tracker, dataplane.Node, error) {
	t, err := dataplane.Keep(s, name, func() (*Tracker, error) {
		t := &Tracker{worker: s.Worker}
		t.onEnd = t.ended
		return t, nil
	})
	if err != nil {
		return nil, dataplane.Node{}, err
	}
	settings, demand := control.Read[*Settings](running.Config), control.Shared[Demand](running)
	limit, pages, history := Limit(s, running), vector.Dense, settings.history && name != meterName
	if settings.history { // its limit is usually far above what it comes to hold
		pages = vector.Sparse
	}
	kept, err := dataplane.Keep(s, fmt.Sprint(name, " of ", limit), func() (*store, error) {
		table, err := conntrack.NewTable(limit, vector.NewHasher(s.Seed, "flows"), pages)
		return &store{table, 1}, err
	})
	if err != nil {
		return nil, dataplane.Node{}, err
	}
	table, reporter := kept.table, Reports(s, running)
	if !slices.Contains(demand.trackers, t) {
		demand.trackers, demand.stores, reporter.trackers = append(demand.trackers, t), append(demand.stores, kept), append(reporter.trackers, t)
	}
	timeouts, links, placer := settings.effectiveTimeouts(), iface.Running(running), demand.places.newPlacer()
	if name == meterName {
		for state, timeout := range timeouts[0] {
			timeouts[0][state] = min(timeout, meterTimeout)
		}
	}
	start := func() {
		t.links, t.placer, t.active, t.idle = links, placer, int64(demand.active), int64(demand.idle)
		if t.listen(reporter); t.Translator != nil && demand.Boundary == nil {
			t.Table.Review(0, t.Table.Limit(), func(conntrack.Binding) bool { return false })
			t.Translator, t.Table.Unbound = nil, nil
		}
		if t.Table != nil && t.Table != table {
			t.Table.MoveTo(table)
		}
		t.Table, table.Timeouts, table.History = table, timeouts, history
		t.listen(reporter)
	}
	return t, dataplane.Node{Start: start, Tick: t.tick}, nil
}

// Limit returns the most flows that a worker can have.
func Limit(s *dataplane.Setup, running *control.Running) int {
	limit := cmp.Or(control.Read[*Settings](running.Config).limit, max(defaultLimit, control.Shared[Demand](running).Flows))
	return (limit + s.Workers - 1) / s.Workers
}

// Guess does [conntrack.Table.Guess] at the worker's time.
func (t *Tracker) Guess(b *dataplane.Batch, rows []dataplane.Row, zone conntrack.Zone) {
	t.Table.Advance(b.Now)
	t.guess(&t.Lookup, b, rows, zone)
}

func (t *Tracker) guess(l *conntrack.Lookup, b *dataplane.Batch, rows []dataplane.Row, zone conntrack.Zone) {
	if t.placer == nil {
		t.Table.Guess(l, &b.Vector, rows, zone)
	} else {
		t.Table.GuessIn(l, &b.Vector, rows, zone, t.placer.find(b, rows, zone))
	}
}

// Find looks up the routed flows of rows, for a node that is not right after [Node].
func (t *Tracker) Find(l *conntrack.Lookup, b *dataplane.Batch, rows []dataplane.Row) {
	t.guess(l, b, rows, Routed)
	for _, r := range rows {
		t.Table.Confirm(l, r)
	}
}

// Endpoint returns one side of the key of row r, which is IPv4, with its VRF.
func (t *Tracker) Endpoint(r dataplane.Row, side vector.Side) vector.Endpoint {
	return t.Table.Endpoint(&t.Lookup, r, side)
}

// Overtaken reports whether, since row r was looked up, an earlier row has opened or ended its
// flow. Such a row must go back to [Node], to be treated as it would have been on its own.
func (t *Tracker) Overtaken(r dataplane.Row) bool {
	before := t.Flow[r]
	now := t.Table.Find(&t.Lookup, r)
	// A reopened connection may have been given its old entry.
	return now != before || now != 0 && t.Standing[r] == Opening && t.Table.Flow(now).State() < conntrack.TimeWait
}

// Open starts a flow with an [Opening] row. If it cannot, it says what the sender may be told: that
// is [ip.NoTranslation] if the table is full.
func (t *Tracker) Open(b *dataplane.Batch, r dataplane.Row) (id conntrack.ID, why ip.Refusal) {
	if finished := t.Flow[r]; finished != 0 { // it may be all that keeps a mapping which its successor needs
		t.Table.Retire(finished, conntrack.Reopened)
		defer t.Table.Dismiss(finished)
	}
	t.Flow[r], t.Outside[r] = 0, 0
	if id = t.Table.Open(&t.Lookup, &b.Vector, r); id == 0 || t.Translator == nil {
		return id, ip.NoTranslation
	}
	why, ok := t.Translator.Bind(b, r, id)
	if !ok {
		t.Table.Remove(id)
		return 0, why
	}
	return id, why
}

// EndFinished ends the finished connection that an [Opening] row may have found.
func (t *Tracker) EndFinished(r dataplane.Row) {
	if t.Outside[r] = 0; t.Flow[r] != 0 {
		t.Table.End(t.Flow[r], conntrack.Reopened)
		t.Flow[r] = 0
	}
}

// Flows returns the number of entries in all workers' tables.
func Flows(e *dataplane.Engine) (n int) {
	e.VisitAll(func(w *dataplane.Worker) {
		for _, name := range tableNames() {
			if t, ok := dataplane.Kept[*Tracker](w, name); ok {
				n += t.Table.Len()
			}
		}
	})
	return n
}

func tableNames() [2]string { return [...]string{trackerName, meterName} }
