// Package nodes lists weft's own features. Each is a folder here, with its nodes, tables, commands and tests.
package nodes

import (
	"weft/dataplane/control"
	"weft/nodes/afxdp"
	"weft/nodes/capture"
	"weft/nodes/checksum"
	"weft/nodes/config"
	"weft/nodes/ethernet"
	"weft/nodes/firewall"
	"weft/nodes/forward"
	"weft/nodes/graph"
	"weft/nodes/icmp"
	"weft/nodes/iface"
	"weft/nodes/inspect"
	"weft/nodes/ip"
	"weft/nodes/memif"
	"weft/nodes/monitor"
	"weft/nodes/nat"
	"weft/nodes/neighbor"
	"weft/nodes/plugins"
	"weft/nodes/reassembly"
	"weft/nodes/sets"
	"weft/nodes/track"
)

// Features returns the features for one system, in the order in which they are built and in which
// their settings are printed.
func Features() []control.Feature {
	features := []control.Feature{
		plugins.Feature(),
		memif.Feature(),
		iface.Feature(),
		afxdp.Feature(),
		capture.Feature(),
		ethernet.Feature(),
		checksum.Feature(),
		ip.Feature(),
		neighbor.Feature(),
		forward.Feature(),
		icmp.Feature(),
		nat.Feature(),
		sets.Feature(),
		firewall.Feature(),
		monitor.Feature(),
		graph.Feature(),
		track.Feature(),
		reassembly.Feature(),
		inspect.Feature(),
		config.Feature(),
	}
	for i := range features {
		features[i].Core = true
	}
	return features
}
