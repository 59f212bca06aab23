package tap

import (
	"weft/nodes/stream/window"
	"weft/vector"
)

// tries is the most slots that are tried in passes.
const tries = 6

// hash finds where each event's search starts, and starts loading that. It is never among the last few slots.
func (t *Tap) hash() {
	hasher, n, sofar, keys := t.hasher, t.n, &t.tags, t.keys
	for ; len(keys) > 2; keys, sofar = keys[2:], &t.hashes {
		for i := range n {
			t.hashes[uint8(i)] = hasher.Pair(keys[0][uint8(i)], keys[1][uint8(i)]^sofar[uint8(i)])
		}
	}
	a, b := keys[0], keys[len(keys)-1]
	if len(keys) == 1 {
		b = &t.zeros
	}
	table, width := t.tray.table(), uint32(t.tray.width)
	scatter(&t.places, a, b, sofar, n, &hasher, uint32(len(table))/width-tries, width)
	vector.Prefetch(table, t.places[:n])
	vector.Prefetch(table[width-1:], t.places[:n])
}

//go:noinline
func scatter(places *[vector.Size]uint32, a, b, c *Column, n int, hasher *vector.Hasher, slots, width uint32) {
	for i := range places[:n] {
		places[i] = vector.Scale(hasher.Pair(a[i], b[i]^c[i]), slots) * width
	}
}

// find moves each event's place to its entry. A branch on how many slots that takes would often be
// mispredicted, so the first few are tried in passes.
func (t *Tap) find() {
	table, width := t.tray.table(), uint32(t.tray.width)
	missed, moved := t.all[:t.n], uint32(0)
	if len(t.keys) == leastKeyWords {
		missed = t.try(table, missed)
		for ; len(missed) > 4 && len(missed) < t.n && moved < (tries-1)*width; moved += width {
			for n, i := range missed {
				t.places[i] += width
				t.ahead[uint8(n)] = t.places[i]
			}
			vector.Prefetch(table[width-1:], t.ahead[:len(missed)])
			missed = t.try(table, missed)
		}
	}
	for _, i := range missed {
		t.places[i] -= moved
		t.search(table, width, i)
	}
}

// try returns the events whose entry is not at their place. It is for keys of two words, such as one address.
func (t *Tap) try(table []uint64, events []uint8) []uint8 {
	a, b, misses := t.keys[0], t.keys[1], 0
	for _, i := range events {
		entry := (*[3]uint64)(table[t.places[i]:])
		t.missed[uint8(misses)] = i
		if entry[0]^t.tags[i]|(entry[1]^a[i])|(entry[2]^b[i]) != 0 {
			misses++
		}
	}
	return t.missed[:misses]
}

func (t *Tap) search(table []uint64, width uint32, i uint8) {
	for at := t.places[i]; ; at += width {
		if int(at) == len(table) {
			at = 0
		}
		entry := table[at:][:width]
		differs := entry[0] ^ t.tags[i]
		for k, column := range t.keys {
			differs |= entry[1+k] ^ column[i]
		}
		if t.places[i] = at; differs == 0 {
			return
		} else if entry[0] == 0 {
			t.open(entry, i)
			return
		}
	}
}

func (t *Tap) open(entry []uint64, i uint8) {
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
