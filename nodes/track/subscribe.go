package track

import (
	"errors"
	"slices"
	"time"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
)

// Subscriber is a feature's wish for events, for one build.
type Subscriber struct {
	Kinds Kind
	// Hear runs on the worker, so it must neither block nor allocate, and must not change the event. It
	// may be called from the moment that the plan starts, before the Start of the feature's own nodes.
	Hear func(worker int, e *Event)
	// Meter asks that all routed traffic be tracked. What the firewall has no flow for is then counted in
	// a table of its own, where any packet starts a flow and nothing is ever dropped.
	Meter bool
	// Active and Idle are the timeouts of a [FlowSlice]. A flow remembers only one cut, so only one
	// subscriber may want that kind. What a restored flow had counted is taken to be accounted for.
	Active, Idle time.Duration
}

// Subscribe is for a feature's Build.
func Subscribe(b *control.Build, s Subscriber) {
	demand := Need(b)
	demand.subscribers = append(demand.subscribers, s)
	demand.meter, demand.Steering = demand.meter || s.Meter, demand.Steering || s.Meter
}

func (d *Demand) makeReporters(workers int) error {
	var wanted Kind
	for _, s := range d.subscribers {
		if s.Kinds&wanted&FlowSlice != 0 {
			return errors.New("only one feature can account for the slices of flows")
		} else if wanted |= s.Kinds; s.Kinds&FlowSlice != 0 {
			d.active, d.idle = s.Active, s.Idle
		}
	}
	for worker := range workers {
		d.reporters = append(d.reporters, &Reporter{wanted: wanted, worker: worker, subscribers: d.subscribers})
	}
	return nil
}

// listen runs on the worker.
func (t *Tracker) listen(p *Reporter) {
	if t.Reporter = p; t.Table == nil {
		return
	}
	if t.Table.Ended, t.Table.Slicing = nil, p.Wants(FlowSlice); p.Wants(FlowEnd|FlowSlice|SessionDeleted) && !t.closing {
		t.Table.Ended = t.onEnd
	}
}

// inSteps has a worker go through a tracker's table, a stretch at each visit, for as long as between says so.
func (t *Tracker) inSteps(e *dataplane.Engine, step func(cursor conntrack.ID) conntrack.ID, between func() bool) {
	for cursor, more := conntrack.ID(0), true; more; more = between() && cursor != 0 {
		e.Visit(t.worker, func(w *dataplane.Worker) {
			t.Table.Advance(w.Now())
			cursor = step(cursor)
		})
	}
}

func always() bool { return true }

// Flush reports a [FlowSlice] for all packets that have yet to be in one, and returns whether it got
// to the end. It is for a build that is about to drop the subscriber, and takes what is running. It
// calls between after every few hundred flows, off the workers, and stops if that returns false.
func Flush(running *control.Running, between func() bool) (whole bool) {
	demand, whole := control.Shared[Demand](running), true
	for _, t := range demand.trackers {
		t.inSteps(demand.engine, func(cursor conntrack.ID) conntrack.ID {
			return t.Table.Due(cursor, entriesPerVisit, 0, 0, func(id conntrack.ID, _ bool) {
				if !t.closing {
					t.slice(id, conntrack.Unfinished)
				}
			})
		}, func() bool {
			whole = whole && between()
			return whole
		})
	}
	return whole
}

// finish reports the flows that are open at the end of a replay. They stay, to be shown and saved.
func finish(running *control.Running) error {
	demand := control.Shared[Demand](running)
	for _, t := range demand.trackers {
		if demand.subscribers != nil {
			t.inSteps(demand.engine, func(cursor conntrack.ID) (next conntrack.ID) {
				t.closing = true
				if next = t.Table.ReportAll(cursor, entriesPerVisit, conntrack.Unfinished); next == 0 {
					t.Table.Ended = nil
				}
				return next
			}, always)
		}
	}
	return nil
}

// reportDropped has the flows of tables that this build does without reported as ended.
func reportDropped(b *control.Build, demand *Demand) {
	previous := control.Shared[Demand](b.Previous)
	if previous == nil || demand.subscribers == nil {
		return
	}
	trackers, stores := previous.trackers, previous.stores
	for _, s := range stores {
		s.holders++
		b.OnAbort(s.Release)
	}
	b.OnCommit(func() {
		for _, t := range trackers {
			if !slices.Contains(demand.trackers, t) {
				t.inSteps(b.Engine, func(cursor conntrack.ID) conntrack.ID {
					t.listen(demand.reporters[t.worker])
					return t.Table.ReportAll(cursor, entriesPerVisit, conntrack.Revoked)
				}, always)
				b.Engine.Visit(t.worker, func(w *dataplane.Worker) { t.watermark(w.Now(), conntrack.Revoked) })
			}
		}
		for _, s := range stores {
			s.Release()
		}
	})
}

// store is a table that can be held past the last plan that uses it.
type store struct {
	table   *conntrack.Table
	holders int
}

// Release implements [dataplane.State].
func (s *store) Release() {
	if s.holders--; s.holders == 0 {
		s.table.Release()
	}
}
