package tunnel_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func (r *rig) permitOuter() string {
	return "firewall add permit from wan to local src " + r.outer.Far + map[string]string{"vxlan": " proto udp dport 4789\n", "gre": " proto gre\n"}[r.kind]
}

func TestTheFirewallJudgesOuterAndInnerPackets(t *testing.T) {
	each(t, func(r *rig) {
		r.Run("firewall default local deny\nfirewall add permit from lan to t")
		r.out(r.outbound(1).UDP(nil))
		r.WantDropped("wan", r.wrap(r.inbound(1).UDP(nil)), "denied")
		r.Run(r.permitOuter())
		r.in(r.wrap(r.inbound(1).UDP(nil)))
		r.WantDropped("wan", r.wrap(r.inbound(2).UDP(nil)), "denied")
	})
}

func TestAPeerIsOneFlow(t *testing.T) {
	for _, workers := range []int{1, 2} {
		for _, f := range kit.Families() {
			r := start(t, "vxlan", f, f, kit.Options{Workers: workers})
			r.Run("firewall add permit from t to lan\nset interface nat44 in lan out wan\nnat44 add interface address wan\n" + r.permitOuter())
			var frames [][]byte
			for port := range 300 {
				frames = append(frames, r.wrapAs(r.fromPeer(50000+port), id, r.inbound(1).UDP(nil)))
			}
			equal(t, "packets through", len(kit.Decoded(t, r.Send("wan", frames...), "lan")), len(frames))
			equal(t, "flows", len(kit.Rows[struct{}](r.Router, "show flows")), 2)
		}
	}
}

// Rows that go round a tunnel share their vector with rows that the NAT has yet to finish.
func TestTheNATOnInnerTraffic(t *testing.T) {
	for _, kind := range []string{"vxlan", "gre"} {
		r := four(t, kind)
		r.Run("set interface nat44 in lan out wan\nset interface nat44 in t\nnat44 add interface address wan\nfirewall add permit\n" + r.permitOuter())
		var frames []kit.Frame
		for port := 1; port <= 100; port++ {
			frames = append(frames, kit.Frame{Interface: "wan", Bytes: r.wrap(packets.Between(withPort(r.remote, port), "203.0.113.1:53").UDP([]byte{byte(port)}))},
				kit.Frame{Interface: "lan", Bytes: packets.Between(withPort("10.0.0.5", port), "203.0.113.2:53").UDP([]byte{byte(port)})})
		}
		for range 2 {
			sent := kit.Decoded(t, r.Feed(frames...), "wan")
			equal(t, "packets out", len(sent), len(frames))
			for _, p := range sent {
				equal(t, "source", p.Src.String(), r.outer.Wan)
				back := r.Send("wan", packets.Between(p.Dst.String()+":53", withPort(r.outer.Wan, int(binary.BigEndian.Uint16(p.Payload)))).UDP(nil))
				reply, host := r.decode(back[0].Bytes), "10.0.0.5"
				if p.Dst.String() == "203.0.113.1" {
					reply, host = r.decode(r.unwrap(reply)), r.remote
				}
				equal(t, "where the reply goes", fmt.Sprint(reply.Dst, reply.Payload[3]), fmt.Sprint(host, " ", p.Payload[8]))
			}
		}
	}
}

func TestATunnelAsTheOutside(t *testing.T) {
	r := four(t, "gre")
	r.Run("set interface nat44 in lan out t\nnat44 add interface address t")
	_, inner := r.out(r.outbound(1).UDP(nil))
	equal(t, "source", inner.Src.String(), "192.168.0.1")
	reply := packets.Between(withPort(r.remote, 53), withPort("192.168.0.1", int(binary.BigEndian.Uint16(inner.Payload))))
	equal(t, "destination", r.in(r.wrap(reply.UDP(nil))).Dst.String(), "10.0.0.5")
	r.WantDropped("wan", r.wrap(r.inbound(1).UDP(nil)), "addressed straight to the inside")

	r.Send("wan", r.tooBig(r.longest(), 1400))
	answer := kit.Only(t, r.Send("lan", r.outbound(1).Sized(1400)), "lan")
	equal(t, "the quoted source", [4]byte(answer.Payload[8+12:]), [4]byte{10, 0, 0, 5})
}

func TestAMappingDoesNotTakeVXLANsPort(t *testing.T) {
	r := four(t, "vxlan")
	r.Run("set interface nat44 in lan out wan\nnat44 add static mapping udp local 10.0.0.9 53 external 198.18.0.1 4789\nfirewall add permit\n" + r.permitOuter())
	equal(t, "destination", r.in(r.wrap(r.inbound(1).UDP(nil))).Dst.String(), "10.0.0.5")
}

func TestAnInsideSourceDoesNotLeak(t *testing.T) {
	for _, kind := range []string{"vxlan", "gre"} {
		r := four(t, kind)
		r.Run("delete interface t\n" + create(kind, "10.0.0.1", r.outer.Far, id, "t") + overlay + "set interface nat44 in lan out wan\nnat44 add interface address wan")
		frames := make([][]byte, 20)
		for i := range frames {
			frames[i] = r.outbound(1).UDP(nil)
		}
		equal(t, "frames sent", len(r.Send("lan", frames...)), 0)
		r.WantDrops(map[string]uint64{"would take an inside address out": 20})
		equal(t, "problem", r.show("t").Problem, "src is inside the NAT, and dst is outside")
	}
}
