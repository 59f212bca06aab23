package ip_test

import (
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const damaged = "bad transport header or checksum"

func TestLocalDrops(t *testing.T) {
	for _, f := range kit.Families() {
		p, l4, icmp := f.ToRouter(), 20, layers.IPProtocolICMPv4
		if f.Six {
			l4, icmp = 40, layers.IPProtocolICMPv6
		}
		syn := p.TCP(packets.Segment{Flags: "S"})
		for _, c := range []struct {
			name, reason string
			frame        []byte
		}{
			{"ICMP checksum", damaged, packets.Patched(p.Echo(1), l4+8, 'x')},
			{"UDP checksum", damaged, packets.Patched(p.UDP([]byte("hi")), l4+8, 'x')},
			{"TCP checksum", damaged, packets.Patched(syn, l4+4, 9)},
			{"short ICMP", damaged, p.Frame(icmp, gopacket.Payload{0, 0, 0xff, 0xff})},
			{"short UDP", damaged, p.Frame(layers.IPProtocolUDP, gopacket.Payload(make([]byte, 7)))},
			{"UDP longer than IP", damaged, packets.Patched(p.UDP(nil), l4+4, 0, 9, 0, 0)},
			{"short TCP", damaged, p.Frame(layers.IPProtocolTCP, gopacket.Payload(make([]byte, 16)))},
			{"unknown ICMP type", "nothing here takes this message", p.ICMP(200<<8, 200<<8, make([]byte, 4))},
			{"echo reply", "no ping is waiting for it", p.EchoReply(1)},
		} {
			t.Run(f.Name+"/"+c.name, func(t *testing.T) {
				kit.New(t, kit.Routing, kit.Options{}).WantDropped("lan", c.frame, c.reason)
			})
		}
	}
}

// An echo request is answered only if the walk ends on it.
func TestExtensionHeadersAreWalked(t *testing.T) {
	const hopByHop, destination = layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Destination
	behind := func(frame []byte, kinds ...layers.IPProtocol) []byte {
		for _, kind := range kinds {
			frame = packets.Extended(frame, kind, 1, 4, 0, 0, 0, 0)
		}
		return frame
	}
	routed := func(kind, segmentsLeft byte) []byte {
		body := append([]byte{kind, segmentsLeft, 0, 0, 0, 0}, v6.Outbound().Dst.Addr().AsSlice()...)
		return packets.Extended(v6.ToRouter().Echo(1), layers.IPProtocolIPv6Routing, body...)
	}
	echo := v6.ToRouter().Echo(1)
	endless := echo
	for range 100 {
		endless = behind(endless, destination)
	}
	for _, c := range []struct {
		name, reason string
		frame        []byte
	}{
		{"options", "", behind(echo, destination, hopByHop)},
		{"atomic fragment", "", packets.AsFragment(echo, 0, false)},
		{"route that ends here", "", routed(4, 0)},
		{"source route that goes on", "source route option", routed(0, 1)},
		{"segment route that goes on", "source route option", behind(routed(4, 1), destination)},
		{"hop-by-hop not first", damaged, behind(echo, hopByHop, destination)},
		{"longer than the packet", damaged, packets.Patched(behind(echo, destination), 41, 9)},
		{"a hundred", damaged, endless},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{})
			if c.reason != "" {
				r.WantDropped("lan", c.frame, c.reason)
			} else if p := kit.Only(t, r.Send("lan", c.frame), "lan"); p.Payload[0] != layers.ICMPv6TypeEchoReply || len(p.Datagram) != len(echo)-14 {
				t.Errorf("the answer is % x, want a plain echo reply", p.Datagram)
			}
		})
	}
}
