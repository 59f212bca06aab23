package tap

import "weft/vector"

// Clock is a worker's time as it sees each packet of a vector. In a replay that moves within the
// vector, and whether a packet is late must not depend on where vectors are cut.
type Clock struct {
	before, after    int64
	earliest, latest int64 // of the packets' own times
	rows             []vector.Row
	at               [vector.Size]int64 // filled only if needed
}

// Read is shown every packet, whichever a stream then selects.
func (c *Clock) Read(v *vector.Vector, rows []vector.Row, now int64) {
	earliest, latest := v.Time[rows[0]], v.Time[rows[0]]
	for _, r := range rows {
		if at := v.Time[r]; at != latest {
			earliest, latest = min(earliest, at), max(latest, at)
		}
	}
	c.before = max(c.after, now)
	c.earliest, c.latest, c.after, c.rows = earliest, latest, max(c.before, latest), rows
}

func (c *Clock) times(v *vector.Vector) *[vector.Size]int64 {
	now := c.before
	for _, r := range c.rows {
		now = max(now, v.Time[r])
		c.at[r] = now
	}
	c.rows = nil
	return &c.at
}

// AddPackets starts an event for each row. They are numbered from 0 in each [Tap.Column]. The source
// must flush before it adds more.
func (t *Tap) AddPackets(v *vector.Vector, rows []vector.Row, c *Clock, family Family) {
	t.n = len(rows)
	earliest, latest := c.earliest, c.latest
	if t.plan.ByClock {
		earliest, latest = max(c.before, earliest), c.after
	}
	if !t.needsTime && t.inPane(earliest) && t.inPane(latest) && (t.plan.ByClock || earliest >= max(t.clock, c.after)-t.plan.Lateness) {
		t.clock = max(t.clock, c.after)
		t.tagAll(t.paneTag | uint64(family))
		return
	}
	seen := c.times(v)
	for i, r := range rows {
		t.stamp(uint8(i), v.Time[r], seen[r], family)
	}
}

func (t *Tap) tagAll(tag uint64) {
	if t.allTags != tag {
		for i := range t.tags {
			t.tags[i] = tag
		}
		t.allTags = tag
	}
}

func (t *Tap) inPane(at int64) bool { return uint64(at-t.start) < uint64(t.plan.Pane) }

func (t *Tap) stamp(i uint8, at, now int64, family Family) {
	p := t.plan
	if !p.Trailing {
		t.clock = max(t.clock, now, at)
	}
	if at = max(at, 0); p.ByClock {
		at = t.clock
	}
	t.fields[0][0][i], t.seen[i], t.allTags = uint64(at), 0, 0
	switch {
	case at < t.clock-p.Lateness:
		t.seen[i] = uint64(t.clock)
		fallthrough
	case p.Pane == 0:
		t.tags[i], t.alone = tagUsed|tagAlone|uint64(family), true
		return
	case !t.inPane(at):
		t.start, t.paneTag = at-at%p.Pane, uint64(at/p.Pane)<<tagBits|tagUsed
	}
	t.tags[i] = t.paneTag | uint64(family)
}

// Promise says, for a source whose events trail the worker's clock, that all before a time have been added.
func (t *Tap) Promise(before int64) {
	if t.plan.Trailing {
		t.clock = max(t.clock, before)
	}
}

// Reached returns the time up to which events have been added, given the worker's clock.
func (t *Tap) Reached(now int64) int64 {
	if t.plan.Trailing {
		return min(t.clock, now)
	}
	return now
}
