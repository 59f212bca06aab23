package tap

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"weft/nodes/stream/row"
	"weft/vector"
)

// Column has a word for each event that is being added.
type Column = [vector.Size]uint64

// Tap takes the events of one stream on one worker, which alone may use it. A source adds events,
// and then sets those of their fields that are wanted.
type Tap struct {
	// Hurry is called when the tray is filling up. It may swap it.
	Hurry func()

	plan    *Plan
	hasher  vector.Hasher
	tray    *Tray
	fields  [][2]*Column // nil if not wanted; only an address has the second
	keys    []*Column    // the words of an entry after the tag
	values  []*Column    // and after those
	joins   []*joiner
	cuts    []cut
	n       int
	clock   int64
	start   int64  // of the latest pane
	paneTag uint64 // and its tag
	alone   bool   // some event is

	needsTime bool   // as a field
	allTags   uint64 // if not 0, what every tag is

	tags, seen, hashes, zeros Column
	places, ahead             [vector.Size]uint32 // of each event's entry
	all, missed               [vector.Size]uint8
}

// cut makes the words of a prefix from those of an address.
type cut struct {
	from, to [2]*Column
	masks    [2][2]uint64 // by IP version and word
}

// New makes a tap that fills a tray.
func New(p *Plan, tray *Tray, seed [32]byte) *Tap {
	t := &Tap{plan: p, tray: tray, hasher: vector.NewHasher(seed, "stream"), fields: make([][2]*Column, len(p.Schema)), paneTag: tagUsed}
	for i := range t.all {
		t.all[i] = uint8(i)
	}
	for _, c := range slices.Concat(p.Where, p.Until) {
		t.want(c.Field)
	}
	for _, k := range p.Keys {
		words := t.want(k.Field)
		if k.Cut {
			c := cut{from: words, to: [2]*Column{{}, {}}}
			for version, bits := range k.Bits {
				c.masks[version] = [2]uint64{^(^uint64(0) >> min(bits, 64)), ^(^uint64(0) >> max(bits-64, 0))}
			}
			t.cuts, words = append(t.cuts, c), c.to
		}
		if t.keys = append(t.keys, words[0]); words[1] != nil {
			t.keys = append(t.keys, words[1])
		}
	}
	for len(t.keys) < leastKeyWords {
		t.keys = append(t.keys, &t.zeros)
	}
	for _, total := range p.Totals {
		if total.Field == Ones {
			t.values = append(t.values, (*Column)(slices.Repeat([]uint64{1}, vector.Size)))
		} else {
			t.values = append(t.values, t.want(total.Field)[0])
		}
	}
	t.wantJoins()
	t.needsTime = t.fields[0][0] != nil
	t.want(0)
	return t
}

func (t *Tap) want(field int) [2]*Column {
	if words := &t.fields[field]; words[0] == nil {
		if words[0] = new(Column); hasAddress(t.plan.Schema[field].Type) {
			words[1] = new(Column)
		}
	}
	return t.fields[field]
}

// Add starts an event that happened at one time and is seen at another. [Tap.Set] and its like then fill it in.
func (t *Tap) Add(at, now int64, family Family) {
	if t.n == vector.Size || t.tray.crowded() {
		t.Flush()
	}
	t.stamp(uint8(t.n), at, now, family)
	t.n++
}

// Column returns where a field's values go, or nil if the stream does not use it. An address goes in
// two, from the top bit of the first on.
func (t *Tap) Column(field int) (first, second *Column) {
	return t.fields[field][0], t.fields[field][1]
}

// Set gives a field of the latest event a number, a time, or what stands for a text.
func (t *Tap) Set(field int, value uint64) {
	if column := t.fields[field][0]; column != nil {
		column[t.n-1] = value
	}
}

// SetText is for a field that has no names in the plan. Its texts should be few.
func (t *Tap) SetText(field int, text string) {
	if column := t.fields[field][0]; column != nil {
		column[t.n-1] = t.tray.intern(text)
	}
}

// SetAddress takes an address of the event's family.
func (t *Tap) SetAddress(field int, addr netip.Addr) {
	words := t.fields[field]
	if words[0] == nil {
		return
	}
	bytes := addr.As16()
	high, low := binary.BigEndian.Uint64(bytes[:]), binary.BigEndian.Uint64(bytes[8:])
	if addr.Is4() {
		high, low = low<<32, 0
	}
	words[0][t.n-1], words[1][t.n-1] = high, low
}

func (t *Tap) meets(conditions row.Conditions, i int) bool {
	for c := range conditions {
		field, low := conditions[c].Field, uint64(0)
		if second := t.fields[field][1]; second != nil {
			low = second[i]
		}
		if !conditions[c].Holds(t.tray.value(field, t.tags[i], t.fields[field][0][i], low)) {
			return false
		}
	}
	return true
}

// Swap gives the tap an empty tray, and returns the one that has all events so far.
func (t *Tap) Swap(empty *Tray) (full *Tray) {
	t.flush()
	full, t.tray = t.tray, empty
	return full
}

// Events returns how many are in the tray.
func (t *Tap) Events() uint64 { return t.tray.events }

// Pressing reports whether the tray should be swapped soon: it has single events, or is filling up.
func (t *Tap) Pressing() bool {
	t.flush()
	return t.tray.singles > 0 || t.tray.crowded()
}
