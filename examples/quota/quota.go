// Package quota has a node that cuts off each flow once it has carried so many bytes, as for DNS or
// NTP, where a long flow is a tunnel:
//
//	graph add small quota 10000 port 53
//	graph insert small before ip4-rewrite
package quota

import (
	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/track"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "quota", Nodes: []control.NodeType{{
		Syntax: "quota <bytes:number> port <ports>",
		Help:   "Drops the rest of a flow from or to these ports, once it has carried so many bytes.",
		Make:   spec,
	}}}
}

const spent dataplane.Edge = 1

func spec(build *control.Build, a *command.Args) (dataplane.Spec, error) {
	return dataplane.Spec{
		Edges: []dataplane.Target{dataplane.Onward(), spent: dataplane.Drop("over its quota")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			used, err := track.NewPerFlow[uint64](s, build.Running, s.Name())
			n := &node{used, uint64(a.Get("bytes").Number()), uint16(a.Get("ports").Low), uint16(a.Get("ports").High)}
			return dataplane.Node{Process: n.process}, err
		},
	}, nil
}

type node struct {
	used      *track.PerFlow[uint64]
	quota     uint64
	low, high uint16
}

func (n *node) watches(port uint16) bool { return n.low <= port && port <= n.high }

func (n *node) process(b *dataplane.Batch, rows []dataplane.Row) {
	n.used.Find(b, rows)
	for _, r := range rows {
		used, ports := n.used.Of(r), b.UDP(r) // TCP has its ports in the same place
		if used == nil || !vector.HasPorts(b.Proto[r]) || !n.watches(ports.SrcPort()) && !n.watches(ports.DstPort()) {
			continue
		}
		if *used += uint64(b.IPLength(r)); *used > n.quota {
			b.Next[r] = spent
		}
	}
}
