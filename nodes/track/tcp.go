package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// Proxies is where a SYN proxy hooks itself, by key 0, for the segments that it must act on. Their
// Arg column has the [conntrack.Step].
const Proxies dataplane.Point = "SYN proxies"

const (
	badFlags = malformed + 1 + iota
	invalid  // the first of a run, in the order of the verdicts
)

func tcpSpec(running *control.Running) dataplane.Spec {
	spec := protocolSpec(running, "tcp", "Follows each connection's state, sequence numbers and windows.", []string{
		"impossible flags", "not expected in this state", "beyond the window", "acknowledges unsent data", "stale reset",
	}, nil)
	spec.Dispatch = Proxies
	spec.New = func(s *dataplane.Setup) (dataplane.Node, error) {
		t, _, err := Attach(s, running)
		n := &tcp{Tracker: t, pickup: control.Read[*Settings](running.Config).pickup, proxy: invalid}
		for _, edge := range s.Hooks() {
			n.proxy = edge
		}
		return dataplane.Node{Process: n.process}, err
	}
	return spec
}

type tcp struct {
	*Tracker
	pickup bool
	proxy  dataplane.Edge
}

func (n *tcp) process(b *dataplane.Batch, rows []dataplane.Row) {
	t := n.Tracker
	t.Table.PrefetchTCP(&t.Lookup, rows)
	for _, r := range rows {
		b.Next[r] = onward + ip.Side(b, r)
	}
	for ; ; rows = rows[1:] {
		if rows = t.Table.SieveTCP(&t.Lookup, &b.Vector, rows, &t.Admission); len(rows) == 0 {
			return
		}
		r := rows[0]
		switch flags := b.TCP(r).Flags(); {
		case !b.TransportWhole(r):
			t.disown(b, r, malformed)
		case !conntrack.SoundFlags(flags):
			t.disown(b, r, badFlags)
		case t.Standing[r] == Tracked:
			if verdict := n.track(b, r); verdict == conntrack.Reopen {
				t.Standing[r], t.Admitted[r] = Opening, NoInterface
			} else if verdict > conntrack.Reopen {
				b.Next[r] = invalid + dataplane.Edge(verdict-conntrack.OutOfState)
			}
		case t.Standing[r] == Opening:
			flags &= vector.SYN | vector.ACK | vector.FIN | vector.RST
			if flags != vector.SYN && (flags != vector.ACK || !n.pickup) {
				t.Standing[r] = Stray
			}
		}
	}
}

func (n *tcp) track(b *dataplane.Batch, r dataplane.Row) conntrack.Verdict {
	if !n.Table.Flow(n.Flow[r]).Proxied() {
		return n.Table.Track(&n.Lookup, &b.Vector, r)
	}
	verdict, step := n.Table.TrackProxied(&n.Lookup, &b.Vector, r)
	if step != conntrack.Relay {
		b.Next[r], b.Arg[r] = n.proxy, uint32(step)
	}
	return verdict
}
