package index

import (
	"unsafe"

	"weft/vector"
)

// Homes is a column of homes.
type Homes struct {
	Bucket [vector.Size]uint32
	Tag    [vector.Size]uint8
}

// At returns the home of a row.
func (h *Homes) At(r vector.Row) Home { return Home{h.Bucket[r], h.Tag[r]} }

// Set sets the home of a row.
func (h *Homes) Set(r vector.Row, home Home) { h.Bucket[r], h.Tag[r] = home.Bucket, home.Tag }

// Guess sets each row's ID to the [Bucket.Likely] one at its home, and starts loading that entry.
func Guess[ID ~uint32, Entry any](x *Index, homes *Homes, rows []vector.Row, ids *[vector.Size]ID, entries []Entry) {
	if len(rows) > 0 {
		guess(x.Items, homes, rows, (*[vector.Size]uint32)(unsafe.Pointer(ids)), unsafe.Pointer(&entries[0]), unsafe.Sizeof(entries[0]))
	}
}

func guessPortable(buckets []Bucket, homes *Homes, rows []vector.Row, ids *[vector.Size]uint32) {
	for _, r := range rows {
		ids[r] = buckets[homes.Bucket[r]].Likely(homes.Tag[r])
	}
}
