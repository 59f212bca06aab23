package tap

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"weft/nodes/stream/row"
	"weft/vector"
)

const (
	levels, leastSlots = 5, 1 << 13
	mostSlots          = leastSlots << (2 * (levels - 1))
	// MaxSums and MaxSingles are what one tray holds.
	MaxSums, MaxSingles = mostSlots / 8 * 7, 1 << 18
	maxTexts            = 4096
)

// Tray is what a worker has gathered since the last swap. Sums are in a hash table. When that is half
// full, one four times as large is begun and nothing moves, since whoever empties the tray adds up anyway.
type Tray struct {
	plan        *Plan
	keys, width int
	tables      [levels]vector.Array[uint64]
	filled      [levels]int
	level       int
	records     vector.Array[uint64] // of single events: the time, when seen, and an entry
	singles     int
	texts       []string
	events      uint64
	loss        Loss
}

// Loss is the events for which there was no room.
type Loss struct {
	Events      uint64
	First, Last int64
}

// NewTray reserves memory, and takes it only as it fills.
func NewTray(p *Plan) (*Tray, error) {
	t := &Tray{plan: p, texts: make([]string, 1, maxTexts)}
	t.keys, t.width = p.words()
	var errs [levels + 1]error
	for level := range t.tables {
		pages := vector.Dense
		if level == 0 {
			pages = vector.Sparse
		}
		t.tables[level], errs[level] = vector.NewArray[uint64](leastSlots<<(2*level)*t.width, pages)
	}
	t.records, errs[levels] = vector.NewArray[uint64](MaxSingles*(2+t.width), vector.Sparse)
	if err := errors.Join(errs[:]...); err != nil {
		t.Free()
		return nil, err
	}
	return t, nil
}

// Free returns the memory.
func (t *Tray) Free() {
	for level := range t.tables {
		t.tables[level].Free()
	}
	t.records.Free()
}

func (t *Tray) table() []uint64 { return t.tables[t.level].Items }

func (t *Tray) makeRoom(entries int) bool {
	if t.level < levels-1 && t.filled[t.level]+entries > leastSlots<<(2*t.level)/2 {
		t.level++
	}
	return t.filled[t.level]+entries <= MaxSums
}

func (t *Tray) crowded() bool {
	return t.singles > MaxSingles/8 || t.filled[levels-1] > mostSlots/16*9 || len(t.texts) > maxTexts/2
}

// nextSingle returns room to append one event to, or nil.
func (t *Tray) nextSingle() []uint64 {
	if t.singles == MaxSingles {
		return nil
	}
	t.singles++
	return t.records.Items[(t.singles-1)*(2+t.width):][:0]
}

func (t *Tray) lose(first, last int64) {
	if t.loss.Events == 0 {
		t.loss.First = first
	}
	t.loss = Loss{t.loss.Events + 1, min(t.loss.First, first), max(t.loss.Last, last)}
}

// intern returns a number for a text. Past the limit it is that of the empty one.
func (t *Tray) intern(text string) uint64 {
	at := slices.Index(t.texts, text)
	if at < 0 && len(t.texts) < maxTexts {
		at, t.texts = len(t.texts), append(t.texts, text)
	}
	return uint64(max(at, 0))
}

func (t *Tray) value(field int, tag, high, low uint64) row.Value {
	switch kind := t.plan.Schema[field].Type; {
	case kind == row.Text:
		if joined := t.plan.tableOf(field); joined != nil {
			return row.Value{Text: joined.Text(high)}
		}
		texts := t.texts
		if names := t.plan.Names.Load(); names != nil && (*names)[field] != nil {
			texts = (*names)[field]
		}
		if high < uint64(len(texts)) {
			return row.Value{Text: texts[high]}
		}
	case !hasAddress(kind):
		return row.Value{Number: high}
	case tag&tagSix != 0:
		var bytes [16]byte
		binary.BigEndian.PutUint64(bytes[:], high)
		binary.BigEndian.PutUint64(bytes[8:], low)
		return row.OfAddress(netip.AddrFrom16(bytes))
	case tag&tagIP != 0:
		return row.OfAddress(vector.Addr4(uint32(high >> 32)))
	}
	return row.Value{}
}

// Empty shows use every entry, which lasts only for the call. It returns how many events there were, and those lost.
func (t *Tray) Empty(use func(*Entry)) (events uint64, loss Loss) {
	e := &Entry{Keys: make([]row.Value, len(t.plan.Keys))}
	most := slices.Max(t.filled[:])
	for level := range t.tables {
		for words := t.tables[level].Items; t.filled[level] > 0; words = words[t.width:] {
			if words[0] != 0 {
				e.Time = int64(words[0]>>tagBits) * t.plan.Pane
				use(t.read(e, words))
				clear(words[:t.width])
				t.filled[level]--
			}
		}
	}
	for record := range slices.Chunk(t.records.Items[:t.singles*(2+t.width)], 2+t.width) {
		e.Time, e.Seen = int64(record[0]), int64(record[1])
		use(t.read(e, record[2:]))
	}
	for t.level = 0; t.level < levels-1 && most > leastSlots<<(2*t.level)/2; { // the next load is likely to be the same
		t.level++
	}
	events, loss = t.events, t.loss
	t.singles, t.texts, t.events, t.loss = 0, t.texts[:1], 0, Loss{}
	return events, loss
}

func (t *Tray) read(e *Entry, words []uint64) *Entry {
	tag, at := words[0], 1
	for i := range t.plan.Keys {
		k, high, low := &t.plan.Keys[i], words[at], uint64(0)
		if at++; hasAddress(t.plan.Schema[k.Field].Type) {
			low, at = words[at], at+1
		}
		e.Keys[i] = k.Of(t.value(k.Field, tag, high, low))
	}
	e.Totals, e.Closes = words[t.keys:t.width], tag&tagCloses != 0
	return e
}
