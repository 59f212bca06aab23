package track

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
)

// malformed is the edge of every protocol node that follows the onward pair. Its own reasons come next.
const malformed = onward + 2

func protocolSpec(running *control.Running, name, help string, reasons []string,
	process func(*Tracker, *dataplane.Batch, []dataplane.Row),
) dataplane.Spec {
	edges := append(ip.Onward(ip.RankTrack), dataplane.Drop("invalid: malformed header"))
	for _, reason := range reasons {
		edges = append(edges, dataplane.Drop("invalid: "+reason))
	}
	return dataplane.Spec{Name: name, Help: help, Needs: Findings, Edges: edges, New: func(s *dataplane.Setup) (dataplane.Node, error) {
		t, _, err := Attach(s, running)
		return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) { process(t, b, rows) }}, err
	}}
}

// disown drops a damaged packet of a flow. One that has no flow is kept from starting any, and is
// left to the rules, since it may be traffic that is not tracked.
func (t *Tracker) disown(b *dataplane.Batch, r dataplane.Row, why dataplane.Edge) {
	if t.Flow[r] == 0 {
		t.Standing[r] = Stray
	} else {
		b.Next[r] = why
	}
}
