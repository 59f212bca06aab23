package nat_test

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"weft/nodes/nat"
	"weft/vector"
)

func TestTheKernelNamesListenersAndNoOtherSockets(t *testing.T) {
	server, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	equal(t, "listening", err, nil)
	defer server.Close()
	open, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	equal(t, "binding", err, nil)
	defer open.Close()
	connected, err := net.Dial("udp4", open.LocalAddr().String())
	equal(t, "connecting", err, nil)
	defer connected.Close()

	all, err := nat.KernelListeners()
	equal(t, "asking", err, nil)
	listed := func(a net.Addr, proto uint8) bool {
		return slices.Contains(all, nat.Listener{AddrPort: netip.MustParseAddrPort(a.String()), Proto: proto})
	}
	equal(t, "the TCP listener", listed(server.Addr(), vector.ProtoTCP), true)
	equal(t, "the open UDP socket", listed(open.LocalAddr(), vector.ProtoUDP), true)
	equal(t, "the connected UDP socket", listed(connected.LocalAddr(), vector.ProtoUDP), false)
}
