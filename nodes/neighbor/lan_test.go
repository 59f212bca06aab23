package neighbor_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const hostMAC, otherMAC = "02:00:00:00:00:05", "02:00:00:00:00:66"

// lan is a router with real neighbours, and one host on its lan.
type lan struct {
	*kit.Router
	kit.Family
	t            *testing.T
	router, host packets.Host
}

func newLan(t *testing.T, f kit.Family, workers int) *lan {
	t.Helper()
	r := kit.New(t, kit.Routing+"set ip neighbor wan "+f.Gateway+" 02:00:00:00:00:04", kit.Options{Wired: true, Workers: workers})
	r.ReceiveOn(workers - 1) // not the one that keeps the table, if there is another
	return &lan{r, f, t, packets.HostAt(f.Lan, kit.LanMAC), packets.HostAt(f.Host, hostMAC)}
}

// onEachLan runs a test in both IP versions, with one worker and with two.
func onEachLan(t *testing.T, test func(*lan)) {
	t.Helper()
	for _, f := range kit.Families() {
		for _, workers := range []int{1, 2} {
			t.Run(fmt.Sprint(f.Name, "/workers=", workers), func(t *testing.T) { test(newLan(t, f, workers)) })
		}
	}
}

// to returns a numbered datagram from afar.
func (l *lan) to(dst netip.Addr, number int) []byte {
	p := packets.Between(l.Far, dst.String()).ToMAC(kit.WanMAC)
	p.Src = netip.AddrPortFrom(p.Src.Addr(), uint16(number))
	return p.UDP(nil)
}

func number(p packets.Packet) int { return int(p.Payload[0])<<8 | int(p.Payload[1]) }

// call sends a datagram to the host.
func (l *lan) call() []kit.Frame { return l.Send("wan", l.to(l.host.Addr, 0)) }

// resolve makes the host known.
func (l *lan) resolve() {
	l.t.Helper()
	l.wantFrames(l.call(), l.router.Ask(l.host.Addr))
	kit.Only(l.t, l.Send("lan", l.host.Answer(l.router)), "lan")
}

// wantMAC checks where a datagram for the host goes.
func (l *lan) wantMAC(mac string) {
	l.t.Helper()
	if p := kit.Only(l.t, l.call(), "lan"); p.DstMAC != mac || p.Proto != layers.IPProtocolUDP {
		l.t.Fatalf("%v went to %s, want the datagram to go to %s", p.Proto, p.DstMAC, mac)
	}
}

// wantFrames checks what left by lan. Padding is the device's business.
func (l *lan) wantFrames(sent []kit.Frame, want ...[]byte) {
	l.t.Helper()
	if !slices.EqualFunc(sent, want, func(f kit.Frame, frame []byte) bool {
		return f.Interface == "lan" && bytes.Equal(append(f.Bytes, make([]byte, max(60-len(f.Bytes), 0))...), frame)
	}) {
		l.t.Fatalf("sent %x\nwant %x", sent, want)
	}
}

// probe returns the question that goes straight to the host's MAC.
func (l *lan) probe() []byte {
	if !l.Six {
		return l.router.ARP(layers.ARPRequest, l.host)
	}
	return l.router.Solicit(l.host, l.host.Addr, sourceMAC(l.router))
}

func sourceMAC(h packets.Host) layers.ICMPv6Option {
	return layers.ICMPv6Option{Type: layers.ICMPv6OptSourceAddress, Data: h.MAC}
}

func targetMAC(h packets.Host) layers.ICMPv6Option {
	return layers.ICMPv6Option{Type: layers.ICMPv6OptTargetAddress, Data: h.MAC}
}

func isQuestion(f kit.Frame) bool {
	p := gopacket.NewPacket(f.Bytes, layers.LayerTypeEthernet, gopacket.NoCopy)
	return p.Layer(layers.LayerTypeARP) != nil || p.Layer(layers.LayerTypeICMPv6NeighborSolicitation) != nil
}

type row struct{ Interface, Address, MAC, State string }

// wantKnown checks the list of neighbours, the gateway aside.
func (l *lan) wantKnown(want ...row) {
	l.t.Helper()
	got := slices.DeleteFunc(kit.Rows[row](l.Router, "show ip neighbors"), func(r row) bool { return r.Address == l.Gateway })
	if !slices.Equal(got, want) {
		l.t.Errorf("the neighbors are %v, want %v", got, want)
	}
}
