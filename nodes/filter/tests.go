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
		for _, r := range rows.List(&f.space) {
			if column[r]-low <= high-low {
				met.Add(r)
			}
		}
		return met
	}
}

func within(e end, p netip.Prefix) test {
	base, wanted := addressOf(p.Masked().Addr()), uint32(6)
	mask := address{^(^uint64(0) >> min(p.Bits(), 64)), ^(^uint64(0) >> max(p.Bits()-64, 0))}
	if p.Addr().Is4() {
		wanted = 4
	}
	return func(f *fields, rows vector.Mask) (met vector.Mask) {
		column := &f.addresses[e]
		for _, r := range rows.List(&f.space) {
			if column[r].high&mask.high == base.high && column[r].low&mask.low == base.low && f.numbers[version][r] == wanted {
				met.Add(r)
			}
		}
		return met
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
