// Package row is what streams carry: rows of typed values, their encodings, and conditions on them.
package row

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"weft/cli/command"
)

// A watermark promises that only late rows and revisions will have a time before it. The first is
// Dawn. Doom, the last, closes everything.
const Dawn, Doom int64 = math.MinInt64 / 2, math.MaxInt64 / 2

// Type says which part of a [Value] is in use.
type Type uint8

// The types.
const (
	Number  Type = iota
	Time         // Number is nanoseconds since 1970
	Address      // Prefix is of full length, or zero for none
	Prefix
	Text
)

func (t Type) String() string { return [...]string{"number", "time", "address", "prefix", "text"}[t] }

// Field is a column of a stream.
type Field struct {
	Name string
	Type Type
	// Optional leaves it out of JSON while it is zero.
	Optional bool
	// OneOf, if set, lists all that a text can be, with spaces between.
	OneOf string
}

// Schema lists a stream's fields.
type Schema []Field

// Find returns the place of a field, named in any letter case.
func (s Schema) Find(name string) (int, error) {
	for i, f := range s {
		if strings.EqualFold(f.Name, name) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("there is no field %s; there are %s", command.Quote(name), strings.Join(s.Names(), ", "))
}

// Names lists the fields' names.
func (s Schema) Names() (names []string) {
	for _, f := range s {
		names = append(names, f.Name)
	}
	return names
}

// Value is one field of a row. Values can be compared with ==.
type Value struct {
	Number uint64
	Prefix netip.Prefix
	Text   string
}

// Compare orders values of one type.
func (v Value) Compare(w Value) int {
	return cmp.Or(cmp.Compare(v.Number, w.Number), v.Prefix.Compare(w.Prefix), strings.Compare(v.Text, w.Text))
}

// OfAddress makes a value of the type [Address].
func OfAddress(a netip.Addr) Value { return Value{Prefix: netip.PrefixFrom(a, a.BitLen())} }

// OfTime makes a value of the type [Time].
func OfTime(nanoseconds int64) Value { return Value{Number: uint64(nanoseconds)} }

// Row is an event, or what a window found for one group. Once given to a stream it never changes,
// so anyone may keep it.
type Row struct {
	// Time is that of the event, or the last instant of the window.
	Time   int64
	Values []Value
	// Revision is above 0 in a row that replaces an earlier one of its window and group.
	Revision uint32
	// Incomplete says that events may be missing from it.
	Incomplete bool
	// ID is set by the stream, and is the same whenever that makes this row: after a restart, or in a replay.
	ID ID
}

// ID tells a row from all others of any stream.
type ID [16]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }
