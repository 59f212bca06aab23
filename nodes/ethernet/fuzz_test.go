package ethernet_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// Only one gateway is fixed, so that packets also wait for neighbours.
const everything = kit.Routing + `set ip neighbor wan 198.18.0.2 02:00:00:00:00:04
set interface mtu 100 wan
create interface pcap name tap
set interface mode tap monitor
set interface state tap up
set conntrack limit 1024
firewall default local permit
firewall add reject proto tcp dport 23
firewall add permit from lan to wan
firewall add permit from lan to local
trace add 4
`

// FuzzGraph sends a frame and then another, which may be its reply, through the whole graph. The
// kit's audit fails if a node panicked or a buffer was lost.
func FuzzGraph(f *testing.F) {
	for _, family := range kit.Families() {
		out, local := family.Outbound(), family.ToRouter()
		back := out.Reversed().ToMAC(kit.WanMAC)
		host := packets.HostAt(family.Host, "02:00:00:00:00:05")
		f.Add(out.Sized(300), back.UDP(nil))
		f.Add(out.UDP(nil), back.Unreachable(out.UDP(nil)))
		f.Add(out.TCP(packets.Segment{Flags: "S"}), back.TCP(packets.Segment{Flags: "SA", Ack: 1}))
		f.Add(out.WithTTL(1).Echo(1), packets.Tagged(back.EchoReply(1), layers.EthernetTypeDot1Q))
		f.Add(packets.AsFragment(out.Sized(300), 0, true), packets.AsFragment(back.Sized(300), 8, false))
		f.Add(local.Echo(1), local.Unreachable(local.Reversed().Echo(1)))
		f.Add(local.TCP(packets.Segment{Flags: "S"}), local.UDP(nil))
		f.Add(host.Ask(netip.MustParseAddr(family.Lan)), host.Announce())
	}
	withOptions := kit.Families()[0].Outbound()
	withOptions.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
	f.Add(withOptions.UDP(make([]byte, 200)), packets.Extended(kit.Families()[1].ToRouter().Echo(1), layers.IPProtocolIPv6Routing, make([]byte, 22)...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if len(first) > 9000 || len(second) > 9000 {
			return // the pool has few buffers for longer ones
		}
		r := kit.New(t, everything, kit.Options{Wired: true, Workers: 2})
		var sent []kit.Frame
		for _, frames := range [][][]byte{variants(first), variants(second)} {
			for _, in := range []string{"lan", "wan", "tap"} {
				sent = append(sent, r.Send(in, frames...)...)
			}
		}
		r.Run("show trace\nshow flows")
		for _, f := range append(sent, r.Wait(4*time.Second)...) {
			if f.Interface == "tap" || f.Interface == "wan" && len(f.Bytes) > 14+100 {
				t.Errorf("sent by %s: % x", f.Interface, f.Bytes)
			}
		}
	})
}

// variants gives the frame, enough copies for the sieves with the IPv4 checksum mended, which a
// fuzzer cannot do, and the frame cut short at each place in its headers.
func variants(frame []byte) [][]byte {
	frames := [][]byte{frame}
	if len(frame) >= 14 {
		frame = packets.Patched(frame, 0)
	}
	frames = append(frames, slices.Repeat([][]byte{frame}, 16)...)
	for length := range min(len(frame), 100) {
		frames = append(frames, frame[:length])
	}
	return frames
}
