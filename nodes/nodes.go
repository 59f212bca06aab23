// Package nodes lists weft's own features. Each is a folder here, with its nodes, tables, commands and tests.
package nodes

import (
	"weft/dataplane/control"
	"weft/nodes/afpacket"
	"weft/nodes/afxdp"
	"weft/nodes/bridge"
	"weft/nodes/capture"
	"weft/nodes/checksum"
	"weft/nodes/config"
	"weft/nodes/ethernet"
	"weft/nodes/explain"
	"weft/nodes/firewall"
	"weft/nodes/forward"
	"weft/nodes/graph"
	"weft/nodes/gre"
	"weft/nodes/icmp"
	"weft/nodes/iface"
	"weft/nodes/inspect"
	"weft/nodes/ip"
	"weft/nodes/ipfix"
	"weft/nodes/kafka"
	"weft/nodes/l2"
	"weft/nodes/lcp"
	"weft/nodes/loopback"
	"weft/nodes/memif"
	"weft/nodes/monitor"
	"weft/nodes/nat"
	"weft/nodes/neighbor"
	"weft/nodes/plugins"
	"weft/nodes/police"
	"weft/nodes/reassembly"
	"weft/nodes/sets"
	"weft/nodes/shape"
	"weft/nodes/stream"
	"weft/nodes/stream/block"
	"weft/nodes/stream/match"
	"weft/nodes/stream/sinks"
	"weft/nodes/stream/sources"
	"weft/nodes/stream/table"
	"weft/nodes/tap"
	"weft/nodes/trace"
	"weft/nodes/track"
	"weft/nodes/tunnel"
	"weft/nodes/urpf"
	"weft/nodes/vlan"
	"weft/nodes/vxlan"
	"weft/nodes/wiretap"
	"weft/nodes/xconnect"
)

// Features returns the features for one system, in the order in which they are built and in which
// their settings are printed.
func Features() []control.Feature {
	features := []control.Feature{
		plugins.Feature(),
		memif.Feature(),
		iface.Feature(),
		afxdp.Feature(),
		afpacket.Feature(),
		tap.Feature(),
		capture.Feature(),
		loopback.Feature(),
		vlan.Feature(),
		ethernet.Feature(),
		checksum.Feature(),
		lcp.Feature(),
		ip.Feature(),
		afxdp.Sharing(),
		urpf.Feature(),
		neighbor.Feature(),
		forward.Feature(),
		icmp.Feature(),
		bridge.Feature(),
		xconnect.Feature(),
		l2.Feature(),
		police.Feature(),
		shape.Feature(),
		nat.Feature(),
		sets.Feature(),
		firewall.Feature(),
		monitor.Feature(),
		ipfix.Feature(),
		sources.Feature(),
		sinks.Feature(),
		block.Feature(),
		table.Feature(),
		kafka.Feature(),
		stream.Feature(),
		match.Feature(),
		lcp.Nodes(),
		graph.Feature(),
		tunnel.Feature(),
		vxlan.Feature(),
		gre.Feature(),
		track.Feature(),
		reassembly.Feature(),
		inspect.Feature(),
		trace.Feature(),
		wiretap.Feature(),
		explain.Feature(),
		config.Feature(),
	}
	for i := range features {
		features[i].Core = true
	}
	return features
}
