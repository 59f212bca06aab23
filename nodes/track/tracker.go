package track

import (
	"fmt"
	"time"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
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
const NoInterface = ^vector.Interface(0)

// Tracker is one worker's flow table, and what is known of each row of the vector in hand.
type Tracker struct {
	dataplane.Collected
	conntrack.Lookup
	Table    *conntrack.Table
	Standing [vector.Size]Standing
	// Admitted is the interface by which each row may leave without being judged, or NoInterface.
	Admitted [vector.Size]vector.Interface
	// Generation is that of the policy in force, and never 0. The judge sets it.
	Generation uint32

	sweptAt int64
}

const trackerName = "flow tracker"

// Attach returns the worker's tracker, and a node that keeps it going, which lacks only its Process.
func Attach(s *dataplane.Setup, c *control.Config) (*Tracker, dataplane.Node, error) {
	return control.Read[*Settings](c).attach(s)
}

func (settings *Settings) attach(s *dataplane.Setup) (*Tracker, dataplane.Node, error) {
	t, err := dataplane.Keep(s, trackerName, func() (*Tracker, error) { return &Tracker{}, nil })
	if err != nil {
		return nil, dataplane.Node{}, err
	}
	limit, pages := (settings.limit+s.Workers-1)/s.Workers, vector.Dense
	if settings.history { // its limit is usually far above what it comes to hold
		pages = vector.Sparse
	}
	table, err := dataplane.Keep(s, fmt.Sprint("flow table of ", limit), func() (*conntrack.Table, error) {
		return conntrack.NewTable(limit, vector.NewHasher(s.Seed, "flows"), pages)
	})
	start := func() {
		if t.Table != nil && t.Table != table {
			t.Table.MoveTo(table)
		}
		t.Table, table.Timeouts, table.History = table, settings.timeouts, settings.history
	}
	return t, dataplane.Node{Start: start, Tick: t.tick}, err
}

// A sweep of this many entries takes some microseconds.
const sweepEvery, sweepEntries = int64(5 * time.Millisecond), 2048

func (t *Tracker) tick(b *dataplane.Batch) {
	if b.Now-t.sweptAt >= sweepEvery {
		t.sweptAt = b.Now
		t.Table.Advance(b.Now)
		t.Table.Sweep(sweepEntries)
	}
}

// Find finds the flows of the rows.
func (t *Tracker) Find(b *dataplane.Batch, rows []dataplane.Row, zone conntrack.Zone) {
	t.Table.Advance(b.Now)
	t.Table.Lookup(&t.Lookup, &b.Vector, rows, zone)
}

// Overtaken reports whether, since row r was looked up, an earlier row has opened or ended its
// flow. Such a row must go back to [Node], to be treated as it would have been on its own.
func (t *Tracker) Overtaken(r dataplane.Row) bool {
	before := t.Flow[r]
	now := t.Table.Find(&t.Lookup, r)
	// A reopened connection may have been given its old entry.
	return now != before || now != 0 && t.Standing[r] == Opening && t.Table.Flow(now).State() < conntrack.TimeWait
}

// Open starts a flow with an [Opening] row. It returns nil if the table is full.
func (t *Tracker) Open(b *dataplane.Batch, r dataplane.Row) *conntrack.Flow {
	if finished := t.Flow[r]; finished != 0 {
		t.Table.End(finished)
	}
	if id := t.Table.Open(&t.Lookup, &b.Vector, r); id != 0 {
		return t.Table.Flow(id)
	}
	return nil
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
