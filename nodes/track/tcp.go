package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

const (
	badFlags = malformed + 1 + iota
	invalid  // the first of a run, in the order of the verdicts
)

func tcpSpec(settings *Settings) dataplane.Spec {
	reasons := []string{
		"impossible flags",
		"not expected in this state", "beyond the window", "acknowledges unsent data", "stale reset",
	}
	return protocolSpec(settings, "tcp", "Follows each connection's state, sequence numbers and windows.", reasons,
		func(t *Tracker, b *dataplane.Batch, rows []dataplane.Row) { t.tcp(b, rows, settings.pickup) })
}

func (t *Tracker) tcp(b *dataplane.Batch, rows []dataplane.Row, pickup bool) {
	t.Table.PrefetchTCP(&t.Lookup, rows)
	for _, r := range rows {
		b.Next[r] = onward + ip.Side(b, r)
		switch flags := b.TCP(r).Flags(); {
		case !b.TransportWhole(r):
			t.disown(b, r, malformed)
		case !conntrack.SoundFlags(flags):
			t.disown(b, r, badFlags)
		case t.Standing[r] == Tracked:
			if verdict := t.Table.Track(&t.Lookup, &b.Vector, r); verdict == conntrack.Reopen {
				t.Standing[r], t.Admitted[r] = Opening, NoInterface
			} else if verdict > conntrack.Reopen {
				b.Next[r] = invalid + dataplane.Edge(verdict-conntrack.OutOfState)
			}
		case t.Standing[r] == Opening:
			flags &= vector.SYN | vector.ACK | vector.FIN | vector.RST
			if flags != vector.SYN && (flags != vector.ACK || !pickup) {
				t.Standing[r] = Stray
			}
		}
	}
}
