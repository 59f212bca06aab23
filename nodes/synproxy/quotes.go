package synproxy

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// An ICMP error must quote a server's segment by the server's own number. Tracking sees to that,
// except in the router's errors to a server outside a NAT: they quote the client's outside endpoint,
// by which no flow is found. So such a segment gets its number back before it is quoted.
func restorerSpec(running *control.Running) dataplane.Spec {
	return dataplane.Spec{
		Name:  "syn-restore",
		Help:  "Gives a refused segment of a spliced flow its sender's number back, for the error to quote.",
		Edges: []dataplane.Target{dataplane.Along(ip.V4.Refusing(), ip.RankTrack)},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			t, _, err := track.Attach(s, running)
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for i, r := range rows {
					if _, ok := b.Redirected(r); ok && b.Proto[r] == vector.ProtoTCP && b.TransportWhole(r) {
						t.Find(&t.Lookup, b, rows[i:i+1]) // it may have waited for a neighbor
						t.Table.Unsplice(&t.Lookup, &b.Vector, r)
					}
				}
			}}, err
		},
	}
}
