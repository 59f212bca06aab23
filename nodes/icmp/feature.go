// Package icmp is what the router says for itself: echo replies, errors, resets and pings.
package icmp

import (
	"cmp"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:  "ICMP",
		Build: build,
		Commands: []control.Command{{
			Syntax: "ping <address> [source <interface>] [table <table:number>] [repeat <count:number>] [size <bytes:number>] [interval-ms <milliseconds:number>]",
			Help:   "Send echo requests, by default 5 of 56 bytes, 200 ms apart, in the table of the source interface or else table 0. It fails if none is answered.",
			Run:    runPing,
		}},
	}
}

func build(b *control.Build) error {
	p := cmp.Or(control.Shared[pinger](b.Previous), &pinger{})
	control.Share(b, p)
	b.Graph.Add(p.spec())
	for _, v := range ip.Versions() {
		b.Graph.Add(errorSpec(v, ip.Running(b.Running)))
		b.Graph.Add(echoSpec(v, ip.Running(b.Running)))
		request, reply := echoTypes(v)
		b.Graph.Hook(v.Services(), ip.ICMPType(request), dataplane.To(v.Node("icmp-echo")))
		for _, t := range []uint8{reply, messages[ip.NoRoute][v].kind, messages[ip.TTLExceeded][v].kind} {
			b.Graph.Hook(v.Services(), ip.ICMPType(t), dataplane.To(pingNode))
		}
	}
	return nil
}
