package icmp_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func TestReset(t *testing.T) {
	r := kit.New(t, refusing, kit.Options{})
	mss := []layers.TCPOption{{OptionType: layers.TCPOptionKindMSS, OptionData: []byte{5, 0}}}
	for _, path := range []struct {
		reason string
		packets.IP
	}{
		{"closed port", packets.Between("10.0.0.5:4000", "10.0.0.1:22")},
		{"closed port", packets.Between("[2001:db8:1::5]:4000", "[2001:db8:1::1]:22")},
		{"closed port", packets.Between("[fe80::5]:4000", "["+kit.LanLinkLocal+"]:22")},
		{"rejected by the firewall", packets.Between("10.0.0.5:4000", "203.0.113.66:22")},
		{"rejected by the firewall", packets.Between("[2001:db8:1::5]:4000", "[2001:db8:9::66]:22")},
	} {
		for _, c := range []struct{ in, want packets.Segment }{
			{packets.Segment{Flags: "S", Seq: 100, Options: mss}, packets.Segment{Flags: "RA", Ack: 101}},
			{packets.Segment{Flags: "S", Seq: 1<<32 - 5, Data: 10}, packets.Segment{Flags: "RA", Ack: 6}},
			{packets.Segment{Flags: "F", Seq: 100, Data: 10}, packets.Segment{Flags: "RA", Ack: 111}},
			{packets.Segment{Flags: "A", Seq: 100, Ack: 900, Data: 10}, packets.Segment{Flags: "R", Seq: 900}},
		} {
			got := kit.Only(t, r.Send("lan", path.TCP(c.in)), "lan")
			want, _ := packets.Decode(path.Reversed().TCP(c.want))
			if got.Src != want.Src || got.Dst != want.Dst || !bytes.Equal(got.Payload, want.Payload) {
				t.Errorf("%+v to %v:\n got % x\nwant % x", c.in, path.Dst, got.Datagram, want.Datagram)
			}
			r.WantDrops(map[string]uint64{path.reason: 1})
		}
		r.WantDropped("lan", path.TCP(packets.Segment{Flags: "RA"}), path.reason)
	}
}

func TestResetsThatGetNoAnswerLeaveTheRateLimitAlone(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		r.Send("lan", slices.Repeat([][]byte{f.ToRouter().TCP(packets.Segment{Flags: "R"})}, 200)...)
		kit.Only(t, r.Send("lan", f.ToRouter().TCP(packets.Segment{Flags: "S"})), "lan")
	}
}
