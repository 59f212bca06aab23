package ip

import (
	"cmp"
	"fmt"
	"net/netip"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// HopKind says what becomes of the packets of a route.
type HopKind uint8

// The kinds up to LinkLocal need no more said, and are also the numbers of their hops.
const (
	Unreachable HopKind = iota
	Local
	Blackhole
	Martian
	Broadcast
	Claimed // the router's own, on no interface; see [Claim]
	Reject
	Prohibit
	LinkLocal
	Lookup    // the destination is looked up again, in another VRF
	Multipath // one of several hops, by the flow; see [Router.Choices]
	Recursive // only in a [Path]: by whichever route leads to the gateway
	Attached  // the destination is a neighbour
	Gateway
)

func (k HopKind) String() string {
	return [...]string{
		"unreachable", "local", "drop", "martian", "broadcast", "claimed", "reject", "prohibit", "link-local",
		"lookup-in-table", "multipath", "via", "attached", "via",
	}[k]
}

// Hop is a next hop. Routes share hops, and name them by number.
type Hop struct {
	Kind      HopKind
	Interface vector.Interface
	VRF       vector.VRF // to look in, for Lookup and Recursive
	Gateway   netip.Addr
}

// The numbers of hops stay the same from build to build, so that a prefix need not be painted again
// when only its gateway has moved. After the kinds, these series take turns, and so grow apart.
type series uint32

const (
	ownOn      series = iota // by interface
	attachedTo               // by interface
	configured
	learned
	allSeries
)

const firstOfSeries = uint32(LinkLocal) + 1

func (s series) number(index uint32) uint32 {
	return firstOfSeries + index*uint32(allSeries) + uint32(s)
}

// seriesOf undoes [series.number]. A kind is of no series.
func seriesOf(n uint32) (s series, index uint32) {
	if n < firstOfSeries {
		return allSeries, n
	}
	return series(n-firstOfSeries) % allSeries, (n - firstOfSeries) / uint32(allSeries)
}

// OnLink returns the number of the [Attached] hop of an interface, which is the same in every build.
func OnLink(i vector.Interface) uint32 { return attachedTo.number(uint32(i)) }

// The limits of one route.
const (
	MaxPaths  = 64
	MaxWeight = 1 << 16
)

// Path is one of a route's ways: of the kind Attached, Gateway or Recursive, or else the route's only
// one, and Blackhole, Reject, Prohibit or Lookup.
type Path struct {
	Hop
	Weight uint32 // 0 stands for 1
	ByHost bool   // a Recursive one needs a route to its gateway alone
}

// shares reports whether a route may have other paths too.
func (p Path) shares() bool { return p.Kind >= Recursive }

func (h Hop) compare(other Hop) int {
	return cmp.Or(h.Gateway.Compare(other.Gateway), cmp.Compare(h.Interface, other.Interface),
		cmp.Compare(h.VRF, other.VRF), cmp.Compare(h.Kind, other.Kind))
}

func (h Hop) describe(c *control.Config) string {
	switch h.Kind {
	case Gateway:
		return h.Gateway.String() + " " + iface.Name(c, h.Interface)
	case Recursive:
		return h.Gateway.String()
	case Attached:
		return iface.Name(c, h.Interface)
	case Lookup:
		return fmt.Sprint(h.Kind, " ", h.VRF)
	default:
		return h.Kind.String()
	}
}

// Describe returns what follows `via` in the command that adds the path to a route in a VRF.
func (p Path) Describe(c *control.Config, in vector.VRF) string {
	text := p.describe(c)
	if p.Kind == Recursive && p.VRF != in {
		text += fmt.Sprint(" next-hop-table ", p.VRF)
	}
	if p.ByHost {
		text += " resolve-via-host"
	}
	if p.Weight > 1 {
		text += fmt.Sprint(" weight ", p.Weight)
	}
	return text
}
