package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

func udpSpec(running *control.Running) dataplane.Spec {
	return protocolSpec(running, "udp", "Checks UDP lengths and keeps flows alive, those of other protocols too.",
		nil, (*Tracker).datagrams)
}

func (t *Tracker) datagrams(b *dataplane.Batch, rows []dataplane.Row) {
	tracked := 0
	for _, r := range conntrack.SieveUDP(t.Table, &t.Lookup, &b.Vector, rows, &t.Admission, &b.Next) {
		b.Next[r] = onward + ip.Side(b, r)
		if present := b.End[r] - b.L4[r]; !b.UDP(r).Whole(present, present+b.Cut[r]) && b.Proto[r] == vector.ProtoUDP {
			t.disown(b, r, malformed)
		} else if t.Standing[r] == Tracked {
			b.Spare[uint8(tracked)] = r
			tracked++
		}
	}
	t.Table.Touch(&t.Lookup, &b.Vector, b.Spare[:tracked])
}
