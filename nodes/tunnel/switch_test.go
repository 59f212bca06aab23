package tunnel_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// switched joins the port p to a VXLAN tunnel, in each way and over each IP version.
func switched(t *testing.T, test func(r *rig)) {
	t.Helper()
	for name, joint := range map[string]string{
		"bridge":        "create bridge-domain 1\nset interface l2 bridge p 1\nset interface l2 bridge t 1",
		"cross-connect": "set interface l2 xconnect p t",
	} {
		for _, f := range kit.Families() {
			t.Run(name+" over "+f.Name, func(t *testing.T) {
				r := start(t, "vxlan", f, f, kit.Options{})
				r.Run("delete interface t\n" + create("vxlan", f.Wan, f.Far, id, "t") +
					"create interface pcap name p\nset interface state p up\nset interface state t up\n" + joint)
				test(r)
			})
		}
	}
}

func TestSwitchedFramesCrossUnchanged(t *testing.T) {
	switched(t, func(r *rig) {
		plain := r.outbound(1).ToMAC("02:00:00:00:00:55").Sized(1500)
		for _, frame := range [][]byte{
			plain, plain[:60], packets.Tagged(plain, layers.EthernetTypeDot1Q), packets.Patched(plain[:60], -2, 0x88, 0xb5),
			r.outbound(1).ToMAC("ff:ff:ff:ff:ff:ff").Sized(100),
		} {
			whole, err := packets.Reassemble(kit.Decoded(r.t, r.Send("p", frame), "wan"))
			if err != nil || !bytes.Equal(r.unwrap(whole), frame) {
				r.t.Errorf("%d bytes went in, and came out otherwise: %v", len(frame), err)
			}
			back := packets.Patched(frame, -3, 0x77) // from another station
			if sent := r.Send("wan", r.wrap(back)); len(sent) != 1 || !kit.SameFrame(sent[0], kit.Frame{Interface: "p", Bytes: back}) {
				r.t.Errorf("%d bytes came back as %v", len(frame), sent)
			}
		}
		r.WantDrops(nil)
	})
}

func TestVLANsOnATunnel(t *testing.T) {
	r := four(t, "vxlan")
	r.Run("create sub-interfaces t 100\nset interface state t.100 up\nset interface mtu 9000 wan\nip route add 172.16.0.5 via t.100")
	frame := r.unwrap(kit.Only(t, r.Send("lan", withClass(r.outbound(1).Sized(8946), 2)), "wan"))
	equal(t, "the tag", [4]byte(frame[12:]), [4]byte{0x81, 0, 0, 100})
	equal(t, "the MTU allows for the tag", kit.Rows[shown](r.Router, "show interface t.100")[0].MTU, 8946)
	tagged := packets.Tagged(withClass(r.inbound(1).UDP(nil), 2), layers.EthernetTypeDot1Q)
	equal(t, "the mark behind a tag", classOf(r.in(withClass(r.wrap(tagged), 3))), 3)

	r.Run("ip route add " + r.outer.Far + " via t.100")
	equal(t, "problem", r.show("t").Problem, "routed through itself")
	equal(t, "the VLAN has no carrier", strings.Contains(r.Run("show interface t.100"), "no-carrier"), true)
}

// No route shows this loop: the underlay is the routed interface of the bridge that the tunnel is in.
func TestALoopThroughABridgeEnds(t *testing.T) {
	r := four(t, "vxlan")
	r.Run("delete interface t\n" + create("vxlan", r.outer.Wan, r.outer.Far, id, "t") + `set interface state t up
create loopback interface name bvi
set interface state bvi up
set interface ip address bvi 192.168.0.1/24
create bridge-domain 1
set interface l2 bridge t 1
set interface l2 bridge bvi 1 bvi
set ip neighbor bvi 192.168.0.2 02:00:00:00:00:09
ip route add 172.16.0.0/16 via 192.168.0.2 bvi
ip route add 203.0.113.9 via 192.168.0.2 bvi`)
	// Fragments have fresh headroom.
	for length, reason := range map[int]string{100: "too many tunnels within each other", 1450: "too many hops in the graph"} {
		equal(t, "frames sent", len(r.Send("lan", r.outbound(1).Sized(length))), 0)
		equal(t, reason, r.Drops()[reason] > 0, true)
	}
}

func TestGRECannotBeSwitched(t *testing.T) {
	r := four(t, "gre")
	r.Run("create gre tunnel src 198.18.0.1 dst 203.0.113.1\ncreate interface pcap name p\ncreate bridge-domain 1")
	for _, command := range []string{"set interface l2 bridge gre0 1", "set interface l2 xconnect p gre0"} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), "only IP") {
			t.Errorf("%s: %v", command, err)
		}
	}
}
