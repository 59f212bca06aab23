package ip

import "weft/dataplane"

// Refusal is a reason to drop a packet that its sender is to be told of.
type Refusal uint8

// The refusals.
const (
	NoRoute Refusal = iota
	NoNeighbor
	TTLExceeded
	TooBig
	BeyondScope
	UnknownProtocol
	ClosedPort
	Prohibited
	HeadersSplit
	NoTranslation
	NoPortBlock
	OverQuota
	RouteRejects
	RouteProhibits
	Refusals // their number
)

func (r Refusal) String() string {
	return [Refusals]string{
		NoRoute:         "no route",
		NoNeighbor:      "neighbor does not answer",
		TTLExceeded:     "ttl exceeded",
		TooBig:          "too big for the mtu",
		BeyondScope:     "link-local source",
		UnknownProtocol: "unknown protocol",
		ClosedPort:      "closed port",
		Prohibited:      "rejected by the firewall",
		HeadersSplit:    "first fragment lacks its transport header",
		NoTranslation:   "nat: no free port or session",
		NoPortBlock:     "nat: no free port block",
		OverQuota:       "nat: subscriber is over its quota",
		RouteRejects:    "route says reject",
		RouteProhibits:  "route says prohibit",
	}[r]
}

// Refuser returns the edge to the node that drops a refused packet and answers it.
func (v Version) Refuser() dataplane.Target { return dataplane.Along(v.Refusing(), 0) }

// Refusing is passed by refused packets before they are answered. Their Arg column must be kept.
func (v Version) Refusing() dataplane.Chain { return v.chain("refusing", "icmp-error") }

// Refuse sends row r by an edge to [Version.Refuser]. The detail is the MTU, for [TooBig].
func Refuse(b *dataplane.Batch, r dataplane.Row, edge dataplane.Edge, why Refusal, detail uint32) {
	b.Next[r], b.Arg[r] = edge, detail<<8|uint32(why)
}

// Refused returns what [Refuse] was given.
func Refused(b *dataplane.Batch, r dataplane.Row) (why Refusal, detail uint32) {
	return Refusal(b.Arg[r]), b.Arg[r] >> 8
}
