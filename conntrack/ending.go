package conntrack

import "time"

// Ending is why a flow is over.
type Ending uint8

// The endings.
const (
	// Idle flows have timed out, and Finished ones have done so after TCP's FINs or a reset.
	Idle Ending = iota + 1
	Finished
	Evicted
	// Cleared flows were removed by a command.
	Cleared
	// Reopened connections have made way for a new one on the same ports.
	Reopened
	// Revoked flows are no longer admitted, translated or tracked as they were.
	Revoked
	// Unfinished flows were still open when the input ended.
	Unfinished
)

func (e Ending) String() string {
	return [...]string{"", "idle", "finished", "evicted", "cleared", "reopened", "revoked", "unfinished"}[e]
}

// report tells [Table.Ended] of a flow. If its time was up already, that is what ended it.
func (t *Table) report(id ID, why Ending) {
	f, at := t.Flow(id), t.now
	if t.Ended == nil || f.has(retired) || f.key == (Key{}) {
		return
	}
	if t.expired(f) {
		why, at = Idle, (t.second+int64(int32(f.deadline-t.tick))+1)*int64(time.Second)
	}
	if f.state >= TimeWait && (why == Idle || why == Unfinished) {
		why = Finished
	}
	t.Ended(id, why, max(at, f.last))
}

func (t *Table) finish(id ID, why Ending) {
	if t.Ended != nil {
		t.report(id, why)
	}
	t.Remove(id)
}

// End makes way for a new flow of the same key.
func (t *Table) End(id ID, why Ending) {
	t.Retire(id, why)
	t.Dismiss(id)
}

// Retire is the first half of End: the flow is no longer found, but keeps what it holds.
func (t *Table) Retire(id ID, why Ending) {
	t.report(id, why)
	t.index.Delete(t.home(t.Flow(id).key), uint32(id))
	t.Flow(id).flags |= retired
	t.watches.Changed(uint32(id))
}

// Dismiss is the second half, unless the flow has been evicted meanwhile.
func (t *Table) Dismiss(id ID) {
	if t.Flow(id).flags&(retired|lasting) == retired {
		t.Remove(id)
	}
}

// ReportAll reports the flows among a bounded number of entries as ended, and leaves them as they
// are. Its cursor works as that of Scan.
func (t *Table) ReportAll(cursor ID, entries int, why Ending) (next ID) {
	last, next := t.stretch(cursor, entries)
	for id := cursor + 1; id <= last; id++ {
		t.report(id, why)
	}
	return next
}
