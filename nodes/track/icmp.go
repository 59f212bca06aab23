package track

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

func icmpSpec(running *control.Running) dataplane.Spec {
	return protocolSpec(running, "icmp", "Keeps the flows of ICMP queries alive, and verifies errors about flows.",
		[]string{"error with a bad checksum"}, (*Tracker).icmp)
}

func (t *Tracker) icmp(b *dataplane.Batch, rows []dataplane.Row) {
	const badChecksum = malformed + 1
	for i, r := range rows {
		b.Next[r] = onward + ip.Side(b, r)
		switch t.Standing[r] {
		case Tracked:
			t.Table.Touch(&t.Lookup, &b.Vector, rows[i:i+1])
		case Related:
			if b.Flags[r]&vector.Captured == 0 && !b.ChecksumValid(r) {
				b.Next[r] = badChecksum
			}
			t.Table.UnspliceQuote(&t.Lookup, &b.Vector, r)
		default:
		}
	}
}
