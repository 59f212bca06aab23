package track

import (
	"weft/dataplane"
	"weft/nodes/ip"
)

func udpSpec(settings *Settings) dataplane.Spec {
	return protocolSpec(settings, "udp", "Checks UDP lengths and keeps flows alive, those of other protocols too.",
		nil, (*Tracker).datagrams)
}

func (t *Tracker) datagrams(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		b.Next[r] = onward + ip.Side(b, r)
		if !b.TransportWhole(r) {
			t.disown(b, r, malformed)
		} else if t.Standing[r] == Tracked {
			t.Table.Touch(&t.Lookup, &b.Vector, r)
		}
	}
}
