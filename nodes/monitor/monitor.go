// Package monitor tracks and counts the traffic of monitor interfaces, and forwards none of it.
package monitor

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
)

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Monitoring", Build: build} }

func build(b *control.Build) error {
	monitored := iface.Running(b.Running).Select(func(l *iface.Link) bool { return l.Monitor })
	if len(monitored) == 0 {
		return nil
	}
	track.Need(b).Steering = true
	b.Graph.Add(inputSpec())
	b.Graph.Hook(ethernet.Types, ethernet.Monitored, dataplane.To("monitor-input"))
	b.Graph.Add(monitorSpec(b.Running))
	for _, v := range ip.Versions() {
		b.Graph.JoinFor(v.Received(), ip.RankMonitor, "monitor", monitored)
	}
	return nil
}

const (
	notIP dataplane.Edge = iota
	toIP4
	toIP6
)

func inputSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "monitor-input",
		Help:  "Looks past VLAN tags for IP, in frames for any MAC.",
		Edges: []dataplane.Target{notIP: dataplane.Consume(), toIP4: dataplane.To("ip4-input"), toIP6: dataplane.To("ip6-input")},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				if v, ok := ip.Observe(b, r); ok {
					b.Next[r] = [...]dataplane.Edge{ip.V4: toIP4, ip.V6: toIP6}[v]
				}
			}
		}),
	}
}

func monitorSpec(running *control.Running) dataplane.Spec {
	const seen, tableFull dataplane.Edge = 0, 1
	return dataplane.Spec{
		Name:  "monitor",
		Help:  "Counts each packet in its flow, which any packet may start.",
		Edges: []dataplane.Target{seen: dataplane.Consume(), tableFull: dataplane.Drop("flow table full")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			t, node, err := track.Attach(s, running)
			node.Process = func(b *dataplane.Batch, rows []dataplane.Row) {
				t.Guess(b, rows, track.Monitored)
				for _, r := range rows {
					if !t.Observe(b, r) {
						b.Next[r] = tableFull
					}
				}
			}
			return node, err
		},
	}
}
