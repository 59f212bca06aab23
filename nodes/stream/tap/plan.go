// Package tap is a stream's end on one worker. It takes events in columns, sums them by group and
// pane of time, and neither waits nor allocates. Another goroutine swaps its tray for an empty one.
package tap

import (
	"net/netip"
	"sync/atomic"

	"weft/nodes/stream/row"
	"weft/nodes/stream/window"
)

// Plan says what to make of a source's events.
type Plan struct {
	// Schema is the source's. Its first field is the time.
	Schema       row.Schema
	Joins        []Join // which make the last of its fields
	Where, Until row.Conditions
	Keys         []Key // what tells events apart
	Totals       []Total
	Pane         int64 // within which events are summed; with 0, none are
	Lateness     int64
	ByClock      bool // an event's time is when it is seen
	Trailing     bool // the source finds events after their time, and calls [Tap.Promise]
	// Names has, by field, the texts that numbers stand for. Other text comes from [Tap.Text].
	Names atomic.Pointer[[][]string]
}

// Key is a field, of which an address may be cut to a prefix.
type Key struct {
	Field int
	Cut   bool
	Bits  [2]int // for IPv4 and IPv6
}

// Of returns the key's value, given the field's.
func (k *Key) Of(v row.Value) row.Value {
	if addr := v.Prefix.Addr(); k.Cut && addr.IsValid() {
		v.Prefix = netip.PrefixFrom(addr, min(v.Prefix.Bits(), k.Bits[addr.BitLen()/128])).Masked()
	}
	return v
}

// Total is the sum, the least or the greatest of a field.
type Total struct {
	Func  window.Func
	Field int // or Ones
}

// Ones is a field that is 1 in every event.
const Ones = -1

// Entry is an event, or the sum of some.
type Entry struct {
	// Time is the event's, or the start of the pane.
	Time int64
	// Seen is the worker's clock at an event that is on its own because it is late, or else 0.
	Seen   int64
	Keys   []row.Value
	Totals []uint64
	Closes bool // it meets Until
}

// A tag is the first word of an entry: its pane's number above these flags. It is never 0.
const (
	tagSix = 1 << iota
	tagIP
	tagCloses
	tagUsed
	tagAlone // it is not to be summed
	tagBits  = iota
)

// Family is the IP version of an event's addresses.
type Family uint8

// The families.
const NoIP, IP4, IP6 Family = 0, tagIP, tagIP | tagSix

func hasAddress(t row.Type) bool { return t == row.Address || t == row.Prefix }

// leastKeyWords makes all short keys alike, for [Tap.try].
const leastKeyWords = 2

// words returns the length of an entry, without its totals and with them.
func (p *Plan) words() (key, all int) {
	key = 1 + len(p.Keys)
	for _, k := range p.Keys {
		if hasAddress(p.Schema[k.Field].Type) {
			key++
		}
	}
	key = max(key, 1+leastKeyWords)
	return key, key + len(p.Totals)
}
