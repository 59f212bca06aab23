package filter

import (
	"net/netip"

	"weft/vector"
)

// test returns those of some rows that meet a condition.
type test func(f *fields, rows vector.Mask) vector.Mask

func all(_ *fields, rows vector.Mask) vector.Mask { return rows }

func and(a, b test) test {
	return func(f *fields, rows vector.Mask) vector.Mask {
		if rows = a(f, rows); rows.Empty() {
			return rows
		}
		return b(f, rows)
	}
}

func or(a, b test) test {
	return func(f *fields, rows vector.Mask) vector.Mask {
		first, second := a(f, rows), b(f, rows)
		first.Join(&second)
		return first
	}
}

func not(a test) test {
	return func(f *fields, rows vector.Mask) vector.Mask {
		for i, word := range a(f, rows) {
			rows[i] &^= word
		}
		return rows
	}
}

func is(which field, value uint32) test { return between(which, value, value) }

func between(which field, low, high uint32) test {
	return func(f *fields, rows vector.Mask) (met vector.Mask) {
		column := &f.numbers[which]
		for list := rows.List(&f.space); ; list = list[1:] {
			if list = skipOutside(column, list, low, high-low); len(list) == 0 {
				return met
			}
			met.Add(list[0])
		}
	}
}

// The two skips are apart so that their loops keep everything in registers.
//
//go:noinline
func skipOutside(column *[vector.Size]uint32, rows []vector.Row, low, span uint32) []vector.Row {
	for i, r := range rows {
		if column[r]-low <= span {
			return rows[i:]
		}
	}
	return nil
}

//go:noinline
func skipOthers(a, b *[vector.Size]address, rows []vector.Row, mask, base uint64) []vector.Row {
	for i, r := range rows {
		if a[r].high&mask == base || b[r].high&mask == base {
			return rows[i:]
		}
	}
	return nil
}

// within tests two ends, which may be the same, for either being in a network.
func within(first, second end, p netip.Prefix) test {
	base, wanted := addressOf(p.Masked().Addr()), uint32(6)
	mask := address{^(^uint64(0) >> min(p.Bits(), 64)), ^(^uint64(0) >> max(p.Bits()-64, 0))}
	if p.Addr().Is4() {
		wanted = 4
	}
	holds := func(a address) bool { return a.high&mask.high == base.high && a.low&mask.low == base.low }
	return func(f *fields, rows vector.Mask) (met vector.Mask) {
		a, b := &f.addresses[first], &f.addresses[second]
		for list := rows.List(&f.space); ; list = list[1:] {
			if list = skipOthers(a, b, list, mask.high, base.high); len(list) == 0 {
				return met
			} else if r := list[0]; (holds(a[r]) || holds(b[r])) && f.numbers[version][r] == wanted {
				met.Add(r)
			}
		}
	}
}

// bytesAt tests the big-endian number in some bytes of a header, of a packet that has them.
func bytesAt(l layer, offset, size uint32, holds func(uint64) bool) test {
	return func(f *fields, rows vector.Mask) (met vector.Mask) {
		for _, r := range rows.List(&f.space) {
			start := f.starts[l][r]
			if start == absent || start+offset+size > f.packets.End[r] {
				continue
			}
			var value uint64
			for _, b := range f.packets.Bytes(start+offset, start+offset+size) {
				value = value<<8 | uint64(b)
			}
			if holds(value) {
				met.Add(r)
			}
		}
		return met
	}
}
