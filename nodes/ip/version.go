// Package ip is IPv4 and IPv6 up to the routing decision: addresses, routes, header checks, the
// lookup, and delivery to the router itself. Other features join its chains:
//
//	ip4-input -> [Received] -> ip4-lookup -> [Forwarded]  -> ip4-rewrite
//	                                      -> [Delivered]  -> ip4-local
//	                                      -> [Unroutable] -> ip4-unroutable
package ip

import (
	"net/netip"

	"weft/dataplane"
	"weft/vector"
)

// Version is an IP version. As a number it is a packet's [vector.Six] flag, so that it can be added
// to the first of a pair of edges.
type Version uint8

// The two versions.
const (
	V4 Version = iota
	V6
)

// Versions returns both.
func Versions() [2]Version { return [2]Version{V4, V6} }

// VersionOf returns the version of an address.
func VersionOf(addr netip.Addr) Version {
	if addr.Is4() {
		return V4
	}
	return V6
}

// Side returns 0 if row r is IPv4 and 1 if it is IPv6.
func Side(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	return dataplane.Edge(b.Flags[r] & vector.Six)
}

// Node returns the name of this version's node for a job, as in "ip6-lookup".
func (v Version) Node(job string) string { return [...]string{"ip4-", "ip6-"}[v] + job }

// HeaderLen returns the length of a header with no options or extensions.
func (v Version) HeaderLen() int { return [...]int{vector.IP4Len, vector.IP6Len}[v] }

func (v Version) chain(name, end string) dataplane.Chain {
	return dataplane.Chain{Name: v.Node(name), End: v.Node(end)}
}

// Received is passed by every sound packet before it is routed, the router's own too. It is the
// only way into the lookup.
func (v Version) Received() dataplane.Chain {
	chain := v.chain("received", "lookup")
	chain.Settled = RankSteer
	return chain
}

// Forwarded is passed by packets that are to leave by the interface in their Out column.
func (v Version) Forwarded() dataplane.Chain { return v.chain("forwarded", "rewrite") }

// Delivered is passed by packets for the router itself.
func (v Version) Delivered() dataplane.Chain { return v.chain("delivered", "local") }

// Unroutable is passed by packets that routing will discard.
func (v Version) Unroutable() dataplane.Chain { return v.chain("unroutable", "unroutable") }

// Fragments is where a feature can hook itself, by key 0, to take fragments in place of [Version.Received].
func (v Version) Fragments() dataplane.Point { return dataplane.Point(v.Node("fragments")) }

// The one order of features in the chains, with room between them for users' own.
const (
	RankVRF dataplane.Rank = 100 * (iota + 1)
	RankFinishChecksum
	RankVerifyChecksum
	RankReversePath
	RankLearnPathMTU
	RankTunnelFlow
	RankDestinationNAT
	RankSteer
	RankMonitor
	RankTrack
	RankReassemble
	RankHairpin
	RankFirewall
	RankEnforcePathMTU
	RankMeter
	RankPolice
	RankPoliceRule // after subscribers' own policers, so that what those drop uses up no shared rate
	RankSourceNAT
	RankVXLAN
	RankGRE
	RankPunt
)

// Onward returns a pair of edges, one to a version, that lead on through [Version.Received].
func Onward(after dataplane.Rank) []dataplane.Target {
	return []dataplane.Target{dataplane.Along(V4.Received(), after), dataplane.Along(V6.Received(), after)}
}

// Originate returns the edge by which the router's own packets start their way out.
func (v Version) Originate() dataplane.Target {
	return dataplane.Queued(dataplane.Along(v.Received(), RankDestinationNAT))
}
