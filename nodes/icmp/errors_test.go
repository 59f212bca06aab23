package icmp_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// refusing gives the router every reason to refuse a packet.
const refusing = kit.Routing + `ip route del 0.0.0.0/0
ip route del ::/0
ip route add 203.0.113.0/24 via 198.18.0.2
ip route add 2001:db8:9::/48 via 2001:db8:2::2
set interface mtu 1280 wan
firewall default forward permit
firewall add reject dst 203.0.113.66 stateless
firewall add reject dst 2001:db8:9::66 stateless
`

type header struct {
	kind, code uint8
	rest       uint32
}

func headerOf(p packets.Packet) header {
	return header{p.Payload[0], p.Payload[1], binary.BigEndian.Uint32(p.Payload[4:])}
}

func TestErrors(t *testing.T) {
	whole := v4.Outbound()
	whole.DontFragment = true
	unknown := gopacket.Payload(packets.Pattern(16))
	for _, c := range []struct {
		name, reason string
		frame        []byte
		from         string
		want         header
	}{
		{"ip4", "no route", packets.Between(v4.Host, "192.0.2.1").Sized(100), v4.Lan, header{3, 0, 0}},
		{"ip4", "ttl exceeded", v4.Outbound().WithTTL(1).Sized(101), v4.Lan, header{11, 0, 0}},
		{"ip4 echo", "ttl exceeded", v4.Outbound().WithTTL(1).Echo(1), v4.Lan, header{11, 0, 0}},
		{"ip4 also too big", "ttl exceeded", whole.WithTTL(1).Sized(1500), v4.Lan, header{11, 0, 0}},
		{"ip4", "too big for the mtu", whole.Sized(1500), v4.Lan, header{3, 4, 1280}},
		{"ip4", "closed port", packets.Between(v4.Host, v4.Wan).Sized(100), v4.Wan, header{3, 3, 0}},
		{"ip4", "unknown protocol", v4.ToRouter().Frame(253, unknown), v4.Lan, header{3, 2, 0}},
		{"ip4", "rejected by the firewall", packets.Between(v4.Host, "203.0.113.66").Sized(100), v4.Lan, header{3, 13, 0}},
		{"ip6", "no route", packets.Between(v6.Host, "2001:db8:7::1").Sized(100), v6.Lan, header{1, 0, 0}},
		{"ip6", "ttl exceeded", v6.Outbound().WithTTL(1).Sized(101), v6.Lan, header{3, 0, 0}},
		{"ip6 echo", "ttl exceeded", v6.Outbound().WithTTL(1).Echo(1), v6.Lan, header{3, 0, 0}},
		{"ip6", "too big for the mtu", v6.Outbound().Sized(1500), v6.Lan, header{2, 0, 1280}},
		{"ip6", "link-local source", packets.Between("fe80::5", v6.Far).Sized(100), kit.LanLinkLocal, header{1, 2, 0}},
		{"ip6", "closed port", packets.Between(v6.Host, v6.Wan).Sized(100), v6.Wan, header{1, 4, 0}},
		{"ip6 link-local", "closed port", packets.Between("fe80::5", kit.LanLinkLocal).Sized(100), kit.LanLinkLocal, header{1, 4, 0}},
		{"ip6", "unknown protocol", v6.ToRouter().Frame(253, unknown), v6.Lan, header{4, 1, 6}},
		{"ip6 behind options", "unknown protocol",
			packets.Extended(v6.ToRouter().Frame(253, unknown), layers.IPProtocolIPv6Destination, 1, 4, 0, 0, 0, 0), v6.Lan, header{4, 1, 40}},
		{"ip6", "rejected by the firewall", packets.Between(v6.Host, "2001:db8:9::66").Sized(100), v6.Lan, header{1, 1, 0}},
	} {
		t.Run(c.reason+"/"+c.name, func(t *testing.T) {
			r := kit.New(t, refusing, kit.Options{})
			got := kit.Only(t, r.Send("lan", append(bytes.Clone(c.frame), "padding"...)), "lan")
			r.WantDrops(map[string]uint64{c.reason: 1})
			cause, _ := packets.Decode(c.frame)
			if headerOf(got) != c.want || got.Src.String() != c.from || got.Dst != cause.Src || got.TTL != 64 {
				t.Errorf("got %v from %v to %v with TTL %d, want %v from %s", headerOf(got), got.Src, got.Dst, got.TTL, c.want, c.from)
			}
			room := 576 - 20 - 8
			if got.Src.Is6() {
				room = 1280 - 40 - 8
			}
			if want := cause.Datagram[:min(len(cause.Datagram), room)]; !bytes.Equal(got.Payload[8:], want) {
				t.Errorf("the quote is % x\nwant % x", got.Payload[8:], want)
			}
		})
	}
}

func TestErrorComesFromTheAddressNearestTheSender(t *testing.T) {
	r := kit.New(t, kit.Routing+`set interface ip address lan 10.0.1.1/24
create interface pcap name bare
set interface state bare up
ip route add 10.0.2.0/24 via 10.0.1.2
ip route add 10.0.3.0/24 via bare`, kit.Options{})
	for _, c := range []struct{ in, sender, want string }{
		{"lan", "10.0.1.5", "10.0.1.1"}, {"lan", "10.0.2.5", v4.Lan}, {"wan", "192.0.2.5", v4.Wan}, {"bare", "10.0.3.5", v4.Lan},
	} {
		if p := kit.Only(t, r.Send(c.in, packets.Between(c.sender, v4.Far).WithTTL(1).UDP(nil)), c.in); p.Src.String() != c.want {
			t.Errorf("%s heard from %v, want %s", c.sender, p.Src, c.want)
		}
	}
}

func TestWhatGetsNoError(t *testing.T) {
	four, six := v4.Outbound().WithTTL(1), v6.Outbound().WithTTL(1)
	body := make([]byte, 60)
	for name, frame := range map[string][]byte{
		"ip4 unreachable":         four.ICMP(3<<8, 0, body),
		"ip4 source quench":       four.ICMP(4<<8, 0, body),
		"ip4 redirect":            four.ICMP(5<<8, 0, body),
		"ip4 time exceeded":       four.ICMP(11<<8, 0, body),
		"ip4 parameter problem":   four.ICMP(12<<8, 0, body),
		"ip4 ICMP without a type": four.Frame(layers.IPProtocolICMPv4),
		"ip4 later fragment":      packets.AsFragment(four.UDP(body), 8, true),
		"ip4 broadcast source":    packets.Between("10.0.0.255", v4.Far).WithTTL(1).UDP(nil),
		"ip6 unreachable":         six.ICMP(0, 1<<8, body),
		"ip6 unknown error":       six.ICMP(0, 127<<8, body),
		"ip6 redirect":            six.ICMP(0, 137<<8, body),
		"ip6 error after options": packets.Extended(six.ICMP(0, 1<<8, body), layers.IPProtocolIPv6Destination, 1, 4, 0, 0, 0, 0),
		"ip6 later fragment":      packets.AsFragment(six.UDP(body), 8, true),
	} {
		t.Run(name, func(t *testing.T) { kit.New(t, kit.Routing, kit.Options{}).WantDropped("lan", frame, "ttl exceeded") })
	}
}

func TestGroupsGetNoError(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, p := range []packets.IP{packets.Between(v4.Host, "224.0.0.9"), packets.Between(v6.Host, "ff02::9")} {
		for _, frame := range [][]byte{p.UDP(nil), p.TCP(packets.Segment{Flags: "S"}), p.Frame(253, gopacket.Payload{1})} {
			r.WantDropped("lan", frame, "nothing here takes this message")
		}
	}
}

// Only the sender can make it smaller, so it has to hear.
func TestLaterIPv6FragmentGetsPacketTooBig(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 1280 wan", kit.Options{})
	if got := headerOf(kit.Only(t, r.Send("lan", packets.AsFragment(v6.Outbound().Sized(1400), 1200, false)), "lan")); got != (header{2, 0, 1280}) {
		t.Errorf("got %v", got)
	}
}

func TestRateLimit(t *testing.T) {
	for _, f := range kit.Families() {
		t.Run(f.Name, func(t *testing.T) {
			r := kit.New(t, kit.Routing+"set interface mtu 1280 wan", kit.Options{})
			flood := slices.Repeat([][]byte{f.Outbound().WithTTL(1).UDP(nil)}, 500)
			for _, c := range []struct {
				after time.Duration
				want  int
			}{{0, 100}, {0, 0}, {10 * time.Millisecond, 10}, {time.Hour, 100}} {
				r.Wait(c.after)
				if n := len(r.Send("lan", flood...)); n != c.want {
					t.Errorf("after %v, %d errors were sent, want %d", c.after, n, c.want)
				}
				r.WantDrops(map[string]uint64{"ttl exceeded": 500})
			}
			r.Run("ip route add 192.0.2.0/24 via drop")
			if n := len(r.Send("lan", flood...)); n > 0 {
				t.Errorf("a change of configuration let %d more through", n)
			}
			// The flood must not silence path MTU discovery.
			big := f.Outbound()
			big.DontFragment = true
			kit.Only(t, r.Send("lan", big.Sized(1500)), "lan")
		})
	}
}

func TestAPlainRouterAnswersAFirstFragment(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	got := kit.Only(t, r.Send("lan", packets.AsFragment(v4.Outbound().WithTTL(1).Sized(100), 0, true)), "lan")
	if headerOf(got) != (header{11, 0, 0}) {
		t.Errorf("got %v, want Time Exceeded", headerOf(got))
	}
}
