package ip_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

var v4, v6 = kit.Families()[0], kit.Families()[1]

func udp(src, dst string) []byte { return packets.Between(src, dst).UDP(packets.Pattern(40)) }

// withOptions returns a datagram whose options are these 8 bytes.
func withOptions(p packets.IP, options ...byte) []byte {
	p.Options = []layers.IPv4Option{{OptionType: 30, OptionLength: 8, OptionData: make([]byte, 6)}}
	return packets.Patched(p.UDP(nil), 20, options...)
}

// Each packet comes alone, for the plain loop, and then at every place in a group that the sieve takes.
func TestInputDrops(t *testing.T) {
	four, six := udp(v4.Host, v4.Far), udp(v6.Host, v6.Far)
	unsummed := bytes.Clone(four)
	unsummed[14+10]++
	unsummedOption := withOptions(v4.Outbound(), 1, 1, 1, 1, 1, 1, 1, 1)
	unsummedOption[14+27] = 0
	for _, c := range []struct {
		name, reason string
		frame        []byte
	}{
		{"ip4 version", "bad header", packets.Patched(four, 0, 0x65)},
		{"ip4 header of 16 bytes", "bad header", packets.Patched(four, 0, 0x44)},
		{"ip4 header beyond the frame", "bad header", packets.Patched(four, 0, 0x4f)[:14+40]},
		{"ip4 option of length 0", "bad header", withOptions(v4.Outbound(), 7, 0)},
		{"ip4 option beyond the header", "bad header", withOptions(v4.Outbound(), 7, 9)},
		{"ip4 option without a length", "bad header", withOptions(v4.Outbound(), 1, 1, 1, 1, 1, 1, 1, 7)},
		{"ip4 loose source route", "source route option", withOptions(v4.Outbound(), 1, 131, 7, 4, 10, 0, 0, 9)},
		{"ip4 strict source route", "source route option", withOptions(v4.Outbound(), 137, 7, 4, 10, 0, 0, 9, 0)},
		{"ip4 checksum", "bad checksum", unsummed},
		{"ip4 checksum over options", "bad checksum", unsummedOption},
		{"ip4 no header", "bad length", four[:14]},
		{"ip4 half a header", "bad length", four[:14+10]},
		{"ip4 one byte short", "bad length", four[:len(four)-1]},
		{"ip4 length 0", "bad length", packets.Patched(four, 2, 0, 0)},
		{"ip4 length within the header", "bad length", packets.Patched(four, 2, 0, 19)},
		{"ip4 length within the options", "bad length", packets.Patched(withOptions(v4.Outbound()), 2, 0, 27)},
		{"ip4 from nobody", "impossible source address", udp("0.0.0.0", v4.Far)},
		{"ip4 from 0/8", "impossible source address", udp("0.1.2.3", v4.Far)},
		{"ip4 from loopback", "impossible source address", udp("127.0.0.1", v4.Far)},
		{"ip4 from a group", "impossible source address", udp("224.0.0.1", v4.Far)},
		{"ip4 from everybody", "impossible source address", udp("255.255.255.255", v4.Far)},
		{"ip4 to 0/8", "impossible destination address", udp(v4.Host, "0.1.2.3")},
		{"ip4 to loopback", "impossible destination address", udp(v4.Host, "127.0.0.1")},
		{"ip4 to another network's broadcast", "directed broadcast", udp(v4.Host, "198.18.0.255")},
		{"ip4 to a group", "nothing here takes this message", udp(v4.Host, "239.1.1.1")},
		{"ip4 to everybody", "nothing here takes this message", packets.Between(v4.Host, "255.255.255.255").ToMAC("ff:ff:ff:ff:ff:ff").UDP(nil)},
		{"ip6 version", "bad header", packets.Patched(six, 0, 0x40)},
		{"ip6 no header", "bad length", six[:14]},
		{"ip6 most of a header", "bad length", six[:14+39]},
		{"ip6 one byte short", "bad length", six[:len(six)-1]},
		{"ip6 from nobody", "impossible source address", udp("::", v6.Far)},
		{"ip6 from loopback", "impossible source address", udp("::1", v6.Far)},
		{"ip6 from a mapped address", "impossible source address", udp("::ffff:10.0.0.5", v6.Far)},
		{"ip6 from a group", "impossible source address", udp("ff02::1", v6.Far)},
		{"ip6 to nobody", "impossible destination address", udp(v6.Host, "::")},
		{"ip6 to loopback", "impossible destination address", udp(v6.Host, "::1")},
		{"ip6 to a mapped address", "impossible destination address", udp(v6.Host, "::ffff:10.0.0.5")},
		{"ip6 to a group", "nothing here takes this message", udp(v6.Host, "ff0e::1")},
		{"ip6 to another's link-local", "link-local address of another host", udp(v6.Host, "fe80::9")},
		{"ip6 to our link-local on another link", "link-local address of another host", udp(v6.Host, "fe80::ff:fe00:2")},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{})
			r.WantDropped("lan", c.frame, c.reason)
			for at := range 8 {
				if n := len(r.Send("lan", slices.Insert(slices.Repeat([][]byte{four}, 15), at, c.frame)...)); n != 15 {
					t.Errorf("with it at %d, %d frames were sent for 15 sound ones", at, n)
				}
				r.WantDrops(map[string]uint64{c.reason: 1})
			}
		})
	}
}

func TestInputPasses(t *testing.T) {
	pad := []byte{1, 4, 0, 0, 0, 0}
	six := udp(v6.Host, v6.Far)
	for name, frame := range map[string][]byte{
		"ip4":                     udp(v4.Host, v4.Far),
		"ip4 lowest source":       udp("1.0.0.0", v4.Far),
		"ip4 below loopback":      udp("126.255.255.255", v4.Far),
		"ip4 above loopback":      udp("128.0.0.0", v4.Far),
		"ip4 highest source":      udp("223.255.255.255", v4.Far),
		"ip4 header only":         v4.Outbound().Frame(253),
		"ip4 router alert":        withOptions(v4.Outbound(), 148, 4, 0, 0, 1, 1, 1, 0),
		"ip4 junk after options":  withOptions(v4.Outbound(), 0, 131, 99),
		"ip4 first fragment":      packets.AsFragment(udp(v4.Host, v4.Far), 0, true),
		"ip4 last fragment":       packets.AsFragment(udp(v4.Host, v4.Far), 1480, false),
		"ip6":                     six,
		"ip6 header only":         v6.Outbound().Frame(layers.IPProtocolNoNextHeader),
		"ip6 unknown next header": packets.Patched(six, 6, 253),
		"ip6 extension headers":   packets.Extended(packets.Extended(six, layers.IPProtocolIPv6Destination, pad...), layers.IPProtocolIPv6HopByHop, pad...),
		"ip6 first fragment":      packets.AsFragment(six, 0, true),
		"ip6 last fragment":       packets.AsFragment(six, 1232, false),
	} {
		t.Run(name, func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{})
			in, err := packets.Decode(frame)
			if err != nil {
				t.Fatal(err)
			}
			hopLimitAt := 8
			if in.Src.Is6() {
				hopLimitAt = 7
			}
			want := packets.Patched(frame, hopLimitAt, 63)[14:][:len(in.Datagram)]
			padded := append(bytes.Clone(frame), "padding"...)
			for _, n := range []int{1, 16} {
				out := kit.Decoded(t, r.Send("lan", slices.Repeat([][]byte{padded}, n)...), "wan")
				if len(out) != n {
					t.Fatalf("%d of %d were forwarded; drops: %v", len(out), n, r.Drops())
				}
				for _, p := range out {
					if !bytes.Equal(p.Datagram, want) || len(p.Padding) > 0 {
						t.Fatalf("got % x and padding %q\nwant % x", p.Datagram, p.Padding, want)
					}
				}
			}
		})
	}
}
