package monitor_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const monitoring = kit.Routing + "set interface mode lan monitor\n"

type flow struct {
	Proto, Src, Dst, In string
	Packets, Bytes      int
	ReplyPackets        int `json:"reply_packets"`
	ReplyBytes          int `json:"reply_bytes"`
}

// watch sends frames to the monitor, which must neither forward, answer nor drop them.
func watch(t *testing.T, r *kit.Router, frames ...[]byte) []flow {
	t.Helper()
	if out := r.Send("lan", frames...); len(out) > 0 {
		t.Errorf("%d frames were sent", len(out))
	}
	r.WantDrops(nil)
	return kit.Rows[flow](r, "show flows")
}

func TestBothDirectionsCountInOneFlowUnderAnyTags(t *testing.T) {
	for _, f := range kit.Families() {
		for _, workers := range []int{1, 2} {
			t.Run(fmt.Sprint(f.Name, "/workers=", workers), func(t *testing.T) {
				r := kit.New(t, monitoring, kit.Options{Wired: true, Workers: workers})
				out, back := f.Outbound().ToMAC("02:11:11:11:11:11").Sized(100), f.Outbound().Reversed().Sized(200)
				tagged := packets.Tagged(out, layers.EthernetTypeDot1Q)
				watch(t, r, append(slices.Clone(out), "padding"...), tagged, packets.Tagged(tagged, layers.EthernetTypeQinQ))
				r.ReceiveOn(workers - 1)
				got := watch(t, r, back, packets.Tagged(back, 0x9100))
				if want := []flow{{"udp", f.Host, f.Far, "lan", 3, 300, 2, 400}}; !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			})
		}
	}
}

func TestAnyPacketStartsAFlow(t *testing.T) {
	r := kit.New(t, monitoring+"firewall add permit from wan", kit.Options{})
	for _, f := range kit.Families() {
		p, nobody, group := f.Outbound(), "0.0.0.0", "255.255.255.255"
		if f.Six {
			nobody, group = "::", "ff02::1:2"
		}
		for name, frame := range map[string][]byte{
			"mid-stream":        p.TCP(packets.Segment{Flags: "A", Seq: 5, Ack: 9, Data: 10}),
			"SYN+ACK":           p.TCP(packets.Segment{Flags: "SA"}),
			"FIN":               p.TCP(packets.Segment{Flags: "FA"}),
			"RST":               p.TCP(packets.Segment{Flags: "R"}),
			"echo reply":        p.EchoReply(1),
			"GRE":               packets.Patched(p.UDP(nil), map[bool]int{false: 9, true: 6}[f.Six], 47),
			"TTL 1":             p.WithTTL(1).UDP(nil),
			"for the router":    f.ToRouter().Echo(1),
			"from nobody":       packets.Between(nobody, group).ToMAC("ff:ff:ff:ff:ff:ff").UDP(nil),
			"a broadcast frame": p.ToMAC("ff:ff:ff:ff:ff:ff").UDP(nil),
		} {
			r.Run("clear flows")
			if got := watch(t, r, frame); len(got) != 1 || got[0].Packets+got[0].ReplyPackets != 1 {
				t.Errorf("%s, %s: the flows are %v", f.Name, name, got)
			}
		}
	}
}

func TestWhatIsNotIPIsIgnored(t *testing.T) {
	r := kit.New(t, monitoring, kit.Options{Wired: true})
	tagged := packets.Tagged(kit.Families()[0].Outbound().UDP(nil), layers.EthernetTypeDot1Q)
	arp := packets.HostAt("10.0.0.5", "02:00:00:00:00:05").Ask(netip.MustParseAddr("10.0.0.1"))
	if got := watch(t, r, arp, nil, tagged[:13], tagged[:14], tagged[:17]); len(got) > 0 {
		t.Errorf("the flows are %v", got)
	}
}

func TestWatchedFlowOpensNothingInTheFirewall(t *testing.T) {
	for _, f := range kit.Families() {
		r := kit.New(t, kit.Routing+`create interface pcap name tap
set interface mode tap monitor
set interface state tap up
firewall add permit from lan to wan`, kit.Options{})
		r.Send("tap", f.Outbound().UDP(nil))
		reply := f.Outbound().Reversed().UDP(nil)
		if len(r.Send("wan", reply)) > 0 {
			t.Errorf("%s: a reply passed on the monitor's word", f.Name)
		}
		kit.Only(t, r.Send("lan", f.Outbound().UDP(nil)), "wan")
		kit.Only(t, r.Send("wan", reply), "lan")
	}
}
