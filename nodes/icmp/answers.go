package icmp

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// PingAnswers is for a feature that takes the router's packets before they are delivered. The function
// gives row r to a ping command, and reports whether one was waiting for it.
func PingAnswers(running *control.Running) func(*dataplane.Batch, dataplane.Row) bool {
	p := control.Shared[pinger](running)
	return func(b *dataplane.Batch, r dataplane.Row) bool {
		flags := b.Flags[r]
		if b.Proto[r] != vector.ICMPProto(flags) || flags&vector.NoTransport != 0 || !b.TransportWhole(r) {
			return false
		}
		_, reply := echoTypes(ip.Version(ip.Side(b, r)))
		return (b.ICMP(r).Type() == reply || b.ICMP(r).IsError(flags)) && p.receive(b, r)
	}
}
