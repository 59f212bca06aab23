package tap

import (
	"weft/nodes/stream/window"
	"weft/vector"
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
		for _, at := range t.fields[0][0][:t.n] {
			t.tray.lose(int64(at))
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
			t.tags[kept], t.fields[0][0][kept] = t.tags[i], t.fields[0][0][i]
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
		t.tray.lose(int64(at))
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

// hash finds where each event's search starts, and starts loading that.
func (t *Tap) hash() {
	hasher, hashes, sofar := t.hasher, t.hashes[:t.n], &t.tags
	for k := 0; k == 0 || k < len(t.keys); k += 2 {
		a, b := &t.tags, &t.tags
		if k < len(t.keys) {
			a = t.keys[k]
		}
		if k+1 < len(t.keys) {
			b = t.keys[k+1]
		}
		for i := range hashes {
			hashes[i] = hasher.Pair(a[uint8(i)], b[uint8(i)]^sofar[uint8(i)]<<7)
		}
		sofar = &t.hashes
	}
	table, width := t.tray.table(), uint32(t.tray.width)
	slots := uint32(len(table)) / width
	for i, hash := range hashes {
		t.places[uint8(i)] = vector.Scale(hash, slots) * width
	}
	vector.Prefetch(table, t.places[:t.n])
	vector.Prefetch(table[width-1:], t.places[:t.n])
}

// find moves each event's place to its entry, which it makes if there is none.
func (t *Tap) find() {
	table, width, keys := t.tray.table(), uint32(t.tray.width), t.keys
	for i, at := range t.places[:t.n] {
		for tag := t.tags[uint8(i)]; ; {
			entry := table[at:][:width]
			differs := entry[0] ^ tag
			for k, column := range keys {
				differs |= entry[1+k] ^ column[uint8(i)]
			}
			if differs == 0 {
				break
			} else if entry[0] == 0 {
				t.open(entry, i)
				break
			} else if at += width; int(at) == len(table) {
				at = 0
			}
		}
		t.totals[uint8(i)] = at
	}
}

func (t *Tap) open(entry []uint64, i int) {
	t.tray.filled[t.tray.level]++
	entry[0] = t.tags[i]
	for k, column := range t.keys {
		entry[1+k] = column[i]
	}
	for k, total := range t.plan.Totals {
		if total.Func == window.Min {
			entry[1+len(t.keys)+k] = ^uint64(0)
		}
	}
}

func (t *Tap) sum() {
	places := t.totals[:t.n]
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
