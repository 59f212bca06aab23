package ip

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/vector"
)

// Observe marks a frame as only being watched, and looks past its VLAN tags for IP.
func Observe(b *dataplane.Batch, r dataplane.Row) (_ Version, found bool) {
	const oldQinQ = 0x9100
	b.Flags[r] |= vector.Observed
	for b.L3[r] = b.Start[r] + vector.EthernetLen; b.L3[r] <= b.End[r]; b.L3[r] += vector.TagLen {
		switch binary.BigEndian.Uint16(b.Bytes(b.L3[r]-2, b.L3[r])) {
		case vector.TypeIP4:
			return V4, true
		case vector.TypeIP6:
			return V6, true
		case vector.TypeVLAN, vector.TypeQinQ, oldQinQ:
		default:
			return V4, false
		}
	}
	return V4, false
}

// Sound does the work of the input node on rows that [Observe] has marked, and leaves in their list
// those that pass. Their Next must be 0, and is so again afterwards.
func (v Version) Sound(b *dataplane.Batch, rows []dataplane.Row) []dataplane.Row {
	if v == V4 {
		input4(b, rows, sound)
	} else {
		input6(b, rows, sound)
	}
	kept := rows[:0]
	for _, r := range rows {
		if b.Next[r] == sound {
			kept = append(kept, r)
		}
		b.Next[r] = sound
	}
	return kept
}
