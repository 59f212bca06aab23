// Package forward finishes routed packets: it counts the hop, enforces the MTU, fragments where
// that is allowed, and writes the Ethernet header.
package forward

import (
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/neighbor"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Forwarding", Build: func(b *control.Build) error {
		router := ip.Running(b.Running)
		for _, v := range ip.Versions() {
			b.Graph.Add(rewriteSpec(v, router, neighbor.Running(b.Running)))
			b.Graph.Add(fragmentSpec(v, router))
		}
		if len(router.Watches) > 0 {
			b.Graph.Add(watchSpec(b))
		}
		return nil
	}}
}
