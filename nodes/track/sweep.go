package track

import (
	"time"

	"weft/dataplane"
	"weft/vector"
)

// A sweep of this many entries takes some microseconds, even if all have expired.
const sweepEvery, sweepEntries = int64(time.Millisecond), vector.Size

// tick sweeps at a steady rate. After a sleep it catches up, over as many rounds as that takes.
func (t *Tracker) tick(b *dataplane.Batch) {
	if due := (b.Now - t.sweptAt) / sweepEvery; due > 0 {
		t.sweptAt, t.unswept = b.Now, int(min(int64(t.unswept)+due*sweepEntries, int64(max(t.Table.Highest(), 1))))
	}
	if t.unswept == 0 {
		return
	}
	t.Table.Advance(b.Now)
	if t.Wants(FlowSlice) && !t.closing {
		t.sliced = t.Table.Due(t.sliced, sweepEntries, t.active, t.idle, t.sliceDue)
	}
	if ending := t.Table.PrepareSweep(&t.ending); len(ending) > 0 {
		t.Translator.PrepareUnbound(ending)
	}
	t.Table.Sweep(sweepEntries)
	if t.lapped == 0 {
		t.lapStart = b.Now
	}
	if t.lapped += sweepEntries; t.lapped >= t.Table.Highest() {
		t.horizon, t.lapped = t.lapStart, 0
	}
	if t.Wants(Watermark) {
		t.watermark(b.Now, 0)
	}
	if t.unswept = max(t.unswept-sweepEntries, 0); t.unswept > 0 {
		b.StayAwake()
	}
}
