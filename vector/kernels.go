package vector

import (
	"encoding/binary"
	"unsafe"
)

// Each kernel takes a whole column, since a call into assembly is never inlined. The portable
// twins here say what each does, and run where there is no assembly.

// Prefetch starts loading the cache line of table[i] for each i in indexes. An index past the end
// is harmless.
func Prefetch[T any](table []T, indexes []uint32) {
	var item T
	prefetch(unsafe.Pointer(unsafe.SliceData(table)), unsafe.Sizeof(item), indexes)
}

// Words returns a column as a kernel takes it.
func Words[T ~uint16](column *[Size]T) *[Size]uint16 { return (*[Size]uint16)(unsafe.Pointer(column)) }

// Extract moves the rows whose column holds value out of from, and makes them the contents of to.
func Extract[T ~uint16](column *[Size]T, value T, from, to *Mask) {
	extract(Words(column), uint16(value), from, to)
}

func extractPortable(column *[Size]uint16, value uint16, from, to *Mask) {
	var space [Size]Row
	*to = Mask{}
	for _, r := range from.List(&space) {
		if column[r] == value {
			to.Add(r)
		}
	}
	for i := range from {
		from[i] &^= to[i]
	}
}

func sumWordsPortable(data []byte) (sum Sum) {
	for ; len(data) >= 4; data = data[4:] {
		sum += Sum(binary.LittleEndian.Uint32(data))
	}
	for i, b := range data {
		sum += Sum(b) << (8 * i)
	}
	return sum
}
