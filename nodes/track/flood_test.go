package track_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
)

func withPorts(p packets.IP, src, dst uint16) packets.IP {
	return packets.IP{Src: netip.AddrPortFrom(p.Src.Addr(), src), Dst: netip.AddrPortFrom(p.Dst.Addr(), dst)}
}

// floodFrom describes packets from a numbered host behind lan.
func floodFrom(f kit.Family, n int) packets.IP {
	p := f.Outbound()
	bytes := p.Src.Addr().AsSlice()
	bytes[len(bytes)-3], bytes[len(bytes)-2], bytes[len(bytes)-1] = 1, byte(n>>8), byte(n)
	src, _ := netip.AddrFromSlice(bytes)
	p.Src = netip.AddrPortFrom(src, 1)
	return p
}

// The table is so small that each vector evicts flows whose packets it holds.
func TestFloodSparesEstablishedFlows(t *testing.T) {
	for _, f := range kit.Families() {
		r := kit.New(t, kit.Routing+"set conntrack limit 8\nfirewall add permit from lan name out", kit.Options{})
		p, ack := withPorts(f.Outbound(), 4000, 80), packets.Segment{Flags: "A", Seq: 1, Ack: 1, Window: 1000}
		r.Feed(kit.Frame{Interface: "lan", Bytes: p.TCP(packets.Segment{Flags: "S", Window: 1000})},
			kit.Frame{Interface: "wan", Bytes: p.Reversed().TCP(packets.Segment{Flags: "SA", Ack: 1, Window: 1000})},
			kit.Frame{Interface: "lan", Bytes: p.TCP(ack)})
		for round := range 20 {
			if round%2 == 1 { // so that the victims' packets are judged again, too
				r.Run("firewall add permit from lan to wan")
			}
			var frames []kit.Frame
			for i := range 85 {
				frames = append(frames, kit.Frame{Interface: "wan", Bytes: p.Reversed().TCP(ack)},
					kit.Frame{Interface: "lan", Bytes: floodFrom(f, 100+round*85+i).TCP(packets.Segment{Flags: "S"})},
					kit.Frame{Interface: "lan", Bytes: floodFrom(f, i%3).UDP(nil)})
			}
			if sent := r.Feed(frames...); len(sent) != len(frames) {
				t.Fatalf("%s: %d of %d packets passed; dropped: %v", f.Name, len(sent), len(frames), r.Drops())
			}
			type tuple struct{ Src, Proto string }
			flows := kit.Rows[tuple](r, "show flows")
			for i, flow := range flows {
				if slices.Index(flows, flow) != i || len(flows) != 8 {
					t.Fatalf("%s: the flows are %v", f.Name, flows)
				}
			}
		}
		if table := kit.Rows[struct{ Entries, Limit, Evicted int }](r, "show conntrack")[0]; table.Entries != 8 || table.Limit != 8 || table.Evicted < 20*85-7 {
			t.Errorf("%s: the table is %+v", f.Name, table)
		}
	}
}

func TestFullOfAnsweredFlows(t *testing.T) {
	for _, f := range kit.Families() {
		r := kit.New(t, kit.Routing+"set conntrack limit 2\nfirewall add permit from lan", kit.Options{})
		var frames []kit.Frame
		for port := range uint16(3) { // the answers share a vector with the flow that wants their room
			p := withPorts(f.Outbound(), 1+port, 53)
			frames = append(frames, kit.Frame{Interface: "lan", Bytes: p.UDP(nil)}, kit.Frame{Interface: "wan", Bytes: p.Reversed().UDP(nil)})
		}
		sent := r.Feed(frames...)
		if drops := r.Drops(); len(sent) < 4 || uint64(len(sent))+drops["denied"]+drops["flow table full"] != 6 {
			t.Errorf("%s: %d packets passed; dropped: %v", f.Name, len(sent), drops)
		}
		if got := sourcePorts(r, "state replied"); len(got) != 2 {
			t.Errorf("%s: the answered flows are %q", f.Name, got)
		}
		r.WantDropped("lan", withPorts(f.Outbound(), 9, 53).UDP(nil), "flow table full")
		if r.Wait(122 * time.Second); track.Flows(r.Engine) != 0 {
			t.Errorf("%s: %d entries outlast their flows", f.Name, track.Flows(r.Engine))
		}
		kit.Only(t, r.Send("lan", withPorts(f.Outbound(), 9, 53).UDP(nil)), "wan")
	}
}
