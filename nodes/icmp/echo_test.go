package icmp_test

import (
	"bytes"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

var v4, v6 = kit.Families()[0], kit.Families()[1]

func TestEcho(t *testing.T) {
	withOption := v4.ToRouter()
	withOption.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
	for name, c := range map[string]struct {
		in      string
		request packets.IP
	}{
		"ip4":                      {"lan", v4.ToRouter()},
		"ip4 with TTL 1":           {"lan", v4.ToRouter().WithTTL(1)},
		"ip4 with an option":       {"lan", withOption},
		"ip4 to the far side":      {"lan", packets.Between(v4.Host, v4.Wan)},
		"ip4 from afar":            {"wan", packets.Between(v4.Far, v4.Wan)},
		"ip6":                      {"lan", v6.ToRouter()},
		"ip6 with hop limit 1":     {"lan", v6.ToRouter().WithTTL(1)},
		"ip6 to the far side":      {"lan", packets.Between(v6.Host, v6.Wan)},
		"ip6 from afar":            {"wan", packets.Between(v6.Far, v6.Wan)},
		"ip6 link-local":           {"lan", packets.Between("fe80::5", kit.LanLinkLocal)},
		"ip6 link-local on wan":    {"wan", packets.Between("fe80::5", "fe80::ff:fe00:2")},
		"ip6 link-local to global": {"lan", packets.Between("fe80::5", v6.Lan)},
		"ip6 global to link-local": {"lan", packets.Between(v6.Host, kit.LanLinkLocal)},
	} {
		t.Run(name, func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{})
			for _, size := range []int{4, 5, 1400} {
				body := packets.Pattern(size)
				// Padding must stay out of the checksums.
				got := kit.Only(t, r.Send(c.in, append(c.request.ICMP(8<<8, 128<<8, body), "padding"...)), c.in)
				want, _ := packets.Decode(c.request.Reversed().ICMP(0, 129<<8, body))
				if got.Src != want.Src || got.Dst != want.Dst || got.TTL != 64 || !bytes.Equal(got.Payload, want.Payload) || len(got.Padding) > 0 {
					t.Errorf("got % x\nwant % x", got.Datagram, want.Datagram)
				}
			}
		})
	}
}

func TestEchoToAGroupIsNotAnswered(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, p := range []packets.IP{packets.Between(v4.Host, "224.0.0.1"), packets.Between(v4.Host, "255.255.255.255"), packets.Between(v6.Host, "ff02::1")} {
		r.WantDropped("lan", p.Echo(1), "echo request to a group")
	}
}

func TestEchoFromOurOwnAddressDoesNotLoop(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		r.WantDropped("lan", packets.Between(f.Wan, f.Lan).Echo(1), "no ping is waiting for it")
	}
}
