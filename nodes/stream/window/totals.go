package window

import (
	"encoding/binary"

	"weft/nodes/stream/row"
	"weft/vector/record"
)

// Func is what an aggregate does with its values. A count is a sum of ones.
type Func uint8

// The functions. Distinct makes two fields: the number, and its standard error.
const (
	Sum Func = iota
	Min
	Max
	Distinct
)

// totals has one entry for each Func.
type totals []total

type total struct {
	number uint64
	seen   *sketch
}

func newTotals(funcs []Func) totals {
	t := make(totals, len(funcs))
	for i, f := range funcs {
		switch f {
		case Min:
			t[i].number = ^uint64(0)
		case Distinct:
			t[i].seen = &sketch{}
		}
	}
	return t
}

func (t *total) add(f Func, value uint64) {
	switch f {
	case Sum:
		t.number += value
	case Min:
		t.number = min(t.number, value)
	case Max:
		t.number = max(t.number, value)
	case Distinct:
		t.seen.add(value)
	}
}

// add returns by how much the weight has grown.
func (t totals) add(funcs []Func, values []uint64) int {
	before := t.weight()
	for i, f := range funcs {
		t[i].add(f, values[i])
	}
	return t.weight() - before
}

func (t totals) merge(funcs []Func, other totals) {
	for i, f := range funcs {
		if f == Distinct {
			t[i].seen.merge(other[i].seen)
		} else {
			t[i].add(f, other[i].number)
		}
	}
}

// weight is what a group counts for against the limit: 1, and more for the memory of its distinct values.
func (t totals) weight() int {
	const bytesPerGroup = 128
	weight := 1
	for _, each := range t {
		if each.seen != nil {
			weight += each.seen.bytes() / bytesPerGroup
		}
	}
	return weight
}

func (t totals) appendValues(values []row.Value, funcs []Func) []row.Value {
	for i, f := range funcs {
		if f == Distinct {
			count, deviation := t[i].seen.count()
			values = append(values, row.Value{Number: count}, row.Value{Number: deviation})
		} else {
			values = append(values, row.Value{Number: t[i].number})
		}
	}
	return values
}

func (t totals) save(b []byte) []byte {
	for _, each := range t {
		if each.seen != nil {
			b = each.seen.save(b)
		} else {
			b = binary.AppendUvarint(b, each.number)
		}
	}
	return b
}

func loadTotals(funcs []Func, r *record.Reader) totals {
	t := newTotals(funcs)
	for i := range t {
		if t[i].seen != nil {
			t[i].seen.load(r)
		} else {
			t[i].number = r.Uvarint()
		}
	}
	return t
}
