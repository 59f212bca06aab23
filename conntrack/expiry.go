package conntrack

import (
	"time"

	"weft/vector"
)

// A flow is over from the moment that its deadline passes: a lookup that meets it removes it.
// Sweeping only takes back the room of those that nothing meets.

// sweepPerOpen makes the sweep outrun any rate of new flows.
const sweepPerOpen = 4

// Advance sets the time, in nanoseconds. Flows age by whole seconds, and never early, so that a
// vector whose packets fall in one second ages them just as single packets would.
func (t *Table) Advance(now int64) {
	t.now = now
	if second := now / int64(time.Second); second > t.second {
		t.tick += uint32(min(second-t.second, MaxTimeout+1))
		t.second = second
	}
}

// Now returns the time.
func (t *Table) Now() int64 { return t.now }

func (f *Flow) overdue(tick uint32) bool { return int32(f.deadline-tick) < 0 }

func (t *Table) expired(f *Flow) bool { return f.overdue(t.tick) && !f.has(lasting) }

func (t *Table) listed(f *Flow) bool { return f.key != Key{} && !t.expired(f) }

func (t *Table) refresh(f *Flow, doubtful bool) {
	kind := f.flags & translated / translated
	timeout := t.Timeouts[kind][f.state%States]
	if doubtful {
		timeout = min(timeout, doubtfulTimeouts[kind])
	}
	f.deadline = t.tick + timeout
}

// Highest returns the number of entries that a whole sweep looks at.
func (t *Table) Highest() int { return int(t.highest) }

// PrepareSweep starts loading what a sweep of [vector.Size] entries will need of the index, and
// returns the bindings that it will end.
func (t *Table) PrepareSweep(room *[vector.Size]Binding) []Binding {
	var buckets [vector.Size]uint32
	expired, bound := 0, 0
	for id := t.swept + 1; id <= min(t.swept+vector.Size, t.highest); id++ {
		if f := t.Flow(id); f.key != (Key{}) && t.expired(f) {
			buckets[expired], expired = t.home(f.key).Bucket, expired+1
			if b, ok := t.Binding(id); ok {
				room[bound], bound = b, bound+1
			}
		}
	}
	vector.Prefetch(t.index.Items, buckets[:expired])
	return room[:bound]
}

// Sweep looks at the next few entries, and removes those that have expired.
func (t *Table) Sweep(entries int) {
	for range min(entries, int(t.highest)) {
		if t.swept++; t.swept > t.highest {
			t.swept = 1
		}
		if f := t.Flow(t.swept); f.key != (Key{}) && t.expired(f) {
			t.finish(t.swept, Idle)
		}
	}
}
