package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// The meter has a table of its own, so that its flows neither vouch for a packet nor take the firewall's room.
const (
	meterName = "flow meter"
	// meterTimeout caps its timeouts, since it may see only one side of a close, and loses nothing by forgetting.
	meterTimeout = 300
)

func addMeter(b *control.Build, judged bool) {
	const forwarded, delivered dataplane.Edge = 0, 2 // each the first of a pair
	chains := []dataplane.Chain{ip.V4.Forwarded(), ip.V6.Forwarded(), ip.V4.Delivered(), ip.V6.Delivered()}
	running := b.Running
	spec := dataplane.Spec{Name: "flow-meter", Help: "Counts the routed packets that the firewall has no flow for, in flows that any packet may start."}
	for _, chain := range chains {
		spec.Edges = append(spec.Edges, dataplane.Along(chain, ip.RankMeter))
		b.Graph.Join(chain, ip.RankMeter, spec.Name)
	}
	if judged {
		spec.Needs = Findings
	}
	spec.New = func(s *dataplane.Setup) (dataplane.Node, error) {
		t, node, err := attach(s, running, meterName)
		var judge *Tracker
		if judged && err == nil {
			judge, _, err = Attach(s, running)
		}
		node.Process = func(b *dataplane.Batch, rows []dataplane.Row) {
			n := 0
			for _, r := range rows {
				if b.Next[r] = forwarded + ip.Side(b, r); b.Out[r] == vector.Local {
					b.Next[r] += delivered
				}
				if b.Spare[uint8(n)] = r; judge == nil || !judge.counted(r) {
					n++
				}
			}
			if n > 0 {
				t.meter(b, b.Spare[:n])
			}
		}
		return node, err
	}
	b.Graph.Add(spec)
}

// counted reports whether row r, which the firewall has passed, has been counted in a flow.
func (t *Tracker) counted(r dataplane.Row) bool {
	return t.Standing[r] == Tracked || t.Standing[r] == Opening && t.Flow[r] != 0 && t.Table.Flow(t.Flow[r]).State() < conntrack.TimeWait
}

func (t *Tracker) meter(b *dataplane.Batch, rows []dataplane.Row) {
	// A first fragment is keyed by its ports only if it is merely watched.
	for _, r := range rows {
		if b.Flags[r]&vector.Fragment != 0 {
			b.Flags[r] |= vector.Observed
		}
	}
	t.Guess(b, rows, Routed)
	for _, r := range rows {
		b.Flags[r] &^= vector.Observed
		t.observe(b, r, b.Out[r], Permitted)
	}
}

// Observe counts a packet of a monitor interface, and reports whether there was room for its flow.
func (t *Tracker) Observe(b *dataplane.Batch, r dataplane.Row) (room bool) {
	return t.observe(b, r, iface.Nowhere, Observed)
}

func (t *Tracker) observe(b *dataplane.Batch, r dataplane.Row, out vector.Interface, verdict Verdict) (room bool) {
	seen, path := t.Table.Observe(&t.Lookup, &b.Vector, r), conntrack.Path{In: b.In[r], Out: out}
	switch f := t.Table.Flow(t.Flow[r]); {
	case seen == conntrack.Opened:
		f.Paths = [2]conntrack.Path{path, path.Mirror()}
		t.Started(t.Flow[r], verdict, "")
	case seen == conntrack.Counted:
		if t.Direction(r, f) == conntrack.Reply {
			f.Paths[conntrack.Reply] = path
		}
	case t.Wants(Flowless | FlowStart):
		t.event.setPacket(&b.Vector, r, out)
		if t.Send(Flowless, b.Now); seen == conntrack.Crowded {
			t.event.Verdict = NoRoom
			t.Send(FlowStart, b.Now)
		}
	}
	return seen != conntrack.Crowded
}
