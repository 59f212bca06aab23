package vector

import "math/bits"

// Mask is a set of rows. Joining two streams of rows is an OR, and listing the result gives them
// back in arrival order.
type Mask [Size / 64]uint64

// FirstRows returns the set of rows 0 to n-1.
func FirstRows(n int) (m Mask) {
	for i := range m {
		m[i] = 1<<min(max(n-64*i, 0), 64) - 1
	}
	return m
}

// Empty reports whether the set has no rows.
func (m *Mask) Empty() bool { return m[0]|m[1]|m[2]|m[3] == 0 }

// Has reports whether r is in the set.
func (m *Mask) Has(r Row) bool { return m[r/64]>>(r%64)&1 != 0 }

// Add puts r in the set.
func (m *Mask) Add(r Row) { m[r/64] |= 1 << (r % 64) }

// Remove takes r out of the set.
func (m *Mask) Remove(r Row) { m[r/64] &^= 1 << (r % 64) }

// Join adds all rows of other.
func (m *Mask) Join(other *Mask) {
	m[0] |= other[0]
	m[1] |= other[1]
	m[2] |= other[2]
	m[3] |= other[3]
}

// Count returns the number of rows.
func (m *Mask) Count() int {
	return bits.OnesCount64(m[0]) + bits.OnesCount64(m[1]) + bits.OnesCount64(m[2]) + bits.OnesCount64(m[3])
}

// First returns the lowest row of a set that is not empty.
func (m *Mask) First() Row {
	i := 0
	for m[i] == 0 {
		i++
	}
	return Row(64*i + bits.TrailingZeros64(m[i]))
}

// List writes the rows to space in ascending order, and returns the part that it used.
func (m *Mask) List(space *[Size]Row) []Row { return list(m, space) }

func listPortable(m *Mask, space *[Size]Row) []Row {
	n := 0
	for i, word := range m {
		for ; word != 0; word &= word - 1 {
			space[Row(n)] = Row(64*i + bits.TrailingZeros64(word))
			n++
		}
	}
	return space[:n]
}
