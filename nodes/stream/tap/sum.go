package tap

import (
	"weft/nodes/stream/window"
)

// Flush puts the events that have been added into the tray.
func (t *Tap) Flush() {
	if t.flush(); t.tray.crowded() {
		t.Hurry()
	}
}

func (t *Tap) flush() {
	if t.n == 0 {
		return
	}
	for _, j := range t.joins {
		j.apply(t.tags[:t.n])
	}
	for i := range t.cuts {
		t.cuts[i].apply(t.tags[:t.n])
	}
	if t.alone || len(t.plan.Where) > 0 {
		t.sift()
	}
	if t.tray.events += uint64(t.n); t.tray.makeRoom(t.n) {
		t.hash()
		t.find()
		t.sum()
	} else {
		for _, tag := range t.tags[:t.n] {
			start := int64(tag>>tagBits) * t.plan.Pane
			t.tray.lose(start, start+t.plan.Pane-1)
		}
	}
	t.n, t.alone = 0, false
}

func (c *cut) apply(tags []uint64) {
	for i, tag := range tags {
		masks := &c.masks[tag&tagSix]
		c.to[0][i], c.to[1][i] = c.from[0][i]&masks[0], c.from[1][i]&masks[1]
	}
}

// sift leaves only the events that are wanted and can be summed.
func (t *Tap) sift() {
	kept := 0
	for i := range t.n {
		switch {
		case !t.meets(t.plan.Where, i):
		case t.tags[i]&tagAlone != 0:
			t.single(i)
		default:
			t.tags[kept] = t.tags[i]
			for _, columns := range [...][]*Column{t.keys, t.values} {
				for _, column := range columns {
					column[kept] = column[i]
				}
			}
			kept++
		}
	}
	t.n = kept
}

func (t *Tap) single(i int) {
	at := t.fields[0][0][i]
	t.tray.events++
	record := t.tray.nextSingle()
	if record == nil {
		t.tray.lose(int64(at), int64(at))
		return
	}
	if len(t.plan.Until) > 0 && t.meets(t.plan.Until, i) {
		t.tags[i] |= tagCloses
	}
	record = append(record, at, t.seen[i], t.tags[i])
	for _, columns := range [...][]*Column{t.keys, t.values} {
		for _, column := range columns {
			record = append(record, column[i])
		}
	}
}

func (t *Tap) sum() {
	places := t.places[:t.n]
	for k, values := range t.values {
		totals := t.tray.table()[1+len(t.keys)+k:]
		switch t.plan.Totals[k].Func {
		case window.Min:
			for i, at := range places {
				totals[at] = min(totals[at], values[uint8(i)])
			}
		case window.Max:
			for i, at := range places {
				totals[at] = max(totals[at], values[uint8(i)])
			}
		default:
			for i, at := range places {
				totals[at] += values[uint8(i)]
			}
		}
	}
}
