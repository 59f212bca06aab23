package packets

import (
	"encoding/binary"
	"slices"
)

// WithTags returns a copy of a frame with VLAN tags, the outermost first. Each is written whole, as in 0x8100_0064.
func WithTags(frame []byte, tags ...uint32) []byte {
	tagged := slices.Clone(frame[:12])
	for _, tag := range tags {
		tagged = binary.BigEndian.AppendUint32(tagged, tag)
	}
	return append(tagged, frame[12:]...)
}
