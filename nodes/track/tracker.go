package track

import (
	"cmp"
	"fmt"
	"time"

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

	placer  *placer      // nil without VRFs
	links   *iface.Links // for their names
	ending  [vector.Size]conntrack.Binding
	sweptAt int64
	unswept int // entries that the sweep is behind by
}

const trackerName = "flow tracker"

// Attach returns the worker's tracker, and a node that keeps it going, which lacks only its Process.
func Attach(s *dataplane.Setup, running *control.Running) (*Tracker, dataplane.Node, error) {
	t, err := dataplane.Keep(s, trackerName, func() (*Tracker, error) { return &Tracker{}, nil })
	if err != nil {
		return nil, dataplane.Node{}, err
	}
	settings, demand := control.Read[*Settings](running.Config), control.Shared[Demand](running)
	limit, pages := Limit(s, running), vector.Dense
	if settings.history { // its limit is usually far above what it comes to hold
		pages = vector.Sparse
	}
	table, err := dataplane.Keep(s, fmt.Sprint("flow table of ", limit), func() (*conntrack.Table, error) {
		return conntrack.NewTable(limit, vector.NewHasher(s.Seed, "flows"), pages)
	})
	timeouts, links, placer := settings.effectiveTimeouts(), iface.Running(running), demand.places.newPlacer()
	start := func() {
		t.links, t.placer = links, placer
		if t.Translator != nil && demand.Boundary == nil {
			t.Table.Review(0, t.Table.Limit(), func(conntrack.Binding) bool { return false })
			t.Translator, t.Table.Unbound = nil, nil
		}
		if t.Table != nil && t.Table != table {
			t.Table.MoveTo(table)
		}
		t.Table, table.Timeouts, table.History = table, timeouts, settings.history
	}
	return t, dataplane.Node{Start: start, Tick: t.tick}, err
}

// Limit returns the most flows that a worker can have.
func Limit(s *dataplane.Setup, running *control.Running) int {
	limit := cmp.Or(control.Read[*Settings](running.Config).limit, max(defaultLimit, control.Shared[Demand](running).Flows))
	return (limit + s.Workers - 1) / s.Workers
}

// A sweep of this many entries takes some microseconds, even if all have expired.
const sweepEvery, sweepEntries = int64(time.Millisecond), vector.Size

// tick sweeps at a steady rate. After a sleep it catches up, over as many rounds as that takes.
func (t *Tracker) tick(b *dataplane.Batch) {
	if due := (b.Now - t.sweptAt) / sweepEvery; due > 0 {
		t.sweptAt, t.unswept = b.Now, int(min(int64(t.unswept)+due*sweepEntries, int64(t.Table.Highest())))
	}
	if t.unswept > 0 {
		t.Table.Advance(b.Now)
		if ending := t.Table.PrepareSweep(&t.ending); len(ending) > 0 {
			t.Translator.PrepareUnbound(ending)
		}
		t.Table.Sweep(sweepEntries)
		if t.unswept = max(t.unswept-sweepEntries, 0); t.unswept > 0 {
			b.StayAwake()
		}
	}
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
		t.Table.Retire(finished)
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
		t.Table.End(t.Flow[r])
		t.Flow[r] = 0
	}
}

// Flows returns the number of entries in all workers' tables.
func Flows(e *dataplane.Engine) (n int) {
	e.VisitAll(func(w *dataplane.Worker) {
		if t, ok := dataplane.Kept[*Tracker](w, trackerName); ok {
			n += t.Table.Len()
		}
	})
	return n
}
