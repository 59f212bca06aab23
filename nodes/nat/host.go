package nat

import (
	"net/netip"

	"weft/vector"
)

// Host is what a feature that pairs interfaces with Linux shares, by [control.Share], with every
// build that has a pair. The kernel's sockets then use addresses that the NAT translates to.
//
// The host's IPv4 packets must take [ip.Version.Originate] and go on through [ip.Version.Forwarded]:
// one whose source port is already an inside host's is given another there.
type Host struct {
	// Paired is the interfaces whose addresses and routes are the kernel's.
	Paired map[vector.Interface]bool
	// Listeners is [KernelListeners], or nil where there is no kernel to ask, as in a replay.
	// It is called during builds, and a few times a second from a goroutine of the NAT's.
	Listeners func() ([]Listener, error)
}

// Listener is a TCP or UDP socket that anyone may send to. Its address may be unspecified.
type Listener struct {
	netip.AddrPort
	Proto uint8
}
