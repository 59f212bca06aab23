package tunnel_test

import (
	"fmt"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func (r *rig) wantProblem(problem string) {
	r.t.Helper()
	equal(r.t, "problem", r.show("t").Problem, problem)
	if problem == "" {
		r.out(r.outbound(1).UDP(nil))
		return
	}
	kit.Only(r.t, r.Send("lan", r.outbound(1).UDP(nil)), "lan")
	r.WantDrops(map[string]uint64{"no route": 1})
}

func TestATunnelIsUsableOnlyWithARoute(t *testing.T) {
	each(t, func(r *rig) {
		f := r.outer
		peer, length := map[bool]string{false: "192.168.0.2", true: "2001:db8:8::2"}[f.Six], map[bool]string{false: "/24", true: "/64"}[f.Six]
		for _, c := range []struct{ change, problem, undo string }{
			{"ip route del " + f.Default, "no route to dst", "ip route add " + f.Default + " via " + f.Gateway + " wan"},
			{"ip route add " + f.Far + " via drop", "no route to dst", "ip route del " + f.Far},
			{"set interface state wan down", "the route to dst is by wan, which is down", "set interface state wan up"},
			{"set interface ip address del wan " + f.Wan + length, "src is not an address of the router", "set interface ip address wan " + f.Wan + length},
			{"set interface ip address lan " + f.Far + length, "dst is an address of the router", "set interface ip address del lan " + f.Far + length},
			{"ip route add " + f.Far + " via " + peer + " t", "routed through itself", "ip route del " + f.Far},
			{"ip route add " + f.Default + " via " + peer + " t", "routed through itself", "ip route del " + f.Default + " via " + peer + " t"},
		} {
			r.Run(c.change)
			r.wantProblem(c.problem)
			r.Run(c.undo)
			r.wantProblem("")
		}
	})
}

func TestTunnelsWithinTunnels(t *testing.T) {
	f := kit.Families()[1]
	r := start(t, "vxlan", f, f, kit.Options{})
	within := func(name, lower string, n int) string {
		dst := fmt.Sprint("2001:db8:10::", n)
		return create("vxlan", f.Wan, dst, id, name) + "set interface state " + name + " up\nip route add " + dst + " via " + lower + "\n"
	}
	r.Run(within("a", "t", 1) + within("b", "a", 2) + within("c", "b", 3) + "ip route add 10.9.0.0/16 via b")
	equal(t, "the third", r.show("b"), shown{"b", "a", "", 1500 - 3*70, 1500 - 2*70})
	equal(t, "the fourth", r.show("c").Problem, "within too many other tunnels")
	equal(t, "outer length", len(kit.Only(t, r.Send("lan", packets.Between("10.0.0.5", "10.9.0.1").Sized(100)), "wan").Datagram), 100+3*70)

	r.Run("ip route add " + f.Far + " via b")
	for _, name := range []string{"t", "a", "b"} {
		equal(t, name+" in a ring", r.show(name).Problem, "routed through itself")
	}
}

func TestAnyDepthOfWrappingIsBounded(t *testing.T) {
	r := four(t, "gre")
	frame := r.inbound(1).UDP(nil)
	for range 40 {
		frame = r.wrap(frame)
	}
	equal(t, "frames sent", len(r.Send("wan", frame)), 0)
	equal(t, "reasons to drop", len(r.Drops()), 1)
}

func TestUnderlayAndOverlayHaveTheirOwnTables(t *testing.T) {
	for kind, option := range map[string]string{"vxlan": " encap-vrf-id 7\n", "gre": " outer-table-id 7\n"} {
		r := four(t, kind)
		r.Run("delete interface t\nip route del 0.0.0.0/0\nip route del ::/0\n" + strings.TrimSpace(create(kind, r.outer.Wan, r.outer.Far, id, "t")) + option + overlay +
			"ip table add 7\nset interface ip table wan 7\nip route add 0.0.0.0/0 table 7 via 198.18.0.2 wan\nset interface mtu 1500 t")
		r.out(r.outbound(1).UDP(nil))
		r.wantPieces(r.outbound(1).Sized(1500), 1500)
		r.in(r.wrap(r.inbound(1).UDP(nil)))

		r.Run("set interface ip address lan 198.18.0.1/32") // the same address, in another table
		equal(t, "frames sent", len(r.Send("lan", r.wrap(r.inbound(1).UDP(nil)))), 0)
		if _, err := r.Try("set interface ip table wan 0\nip table del 7"); err == nil {
			t.Error("the underlay's table was deleted")
		}
	}
}

func TestCommands(t *testing.T) {
	const ends = " tunnel src 198.18.0.1 dst 203.0.113.9 "
	r := four(t, "vxlan")
	for command, cause := range map[string]string{
		"create vxlan" + ends + "vni 42":                          "already used by interface t",
		"create vxlan" + ends + "vni 16777216":                    "from 0 to 16777215",
		"create vxlan" + ends + "vni 1 dst_port 0":                "from 1 to 65535",
		"create vxlan" + ends + "vni 1 zero-checksum":             "for IPv6",
		"create vxlan" + ends + "vni 1 encap-vrf-id 9":            "need table 9",
		"create gre" + ends + "outer-table-id 65536":              "from 0 to 32767",
		"create gre" + ends + "name lan":                          "already an interface",
		"create gre tunnel src 198.18.0.1 dst 2001:db8::1":        "same IP version",
		"create gre tunnel src 198.18.0.1 dst 198.18.0.1":         "must differ",
		"create gre tunnel src fe80::1 dst fe80::2":               "link-local",
		"create vxlan tunnel src 198.18.0.1 dst 239.1.1.1 vni 1":  "unicast",
		"set interface mtu 65500 t":                               "more than",
		"create gre" + ends + "name g\ncreate sub-interfaces g 5": "carries only IP",
	} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", command, err, cause)
		}
	}
	r.Run("ip table add 7\ncreate vxlan" + ends + "vni 42 dst_port 8472\ncreate vxlan" + ends + "vni 42 encap-vrf-id 7\n" +
		"create gre" + ends + "\ncreate gre" + ends + "key 4294967295 outer-table-id 7\ncreate vxlan tunnel src 2001:db8::1 dst 2001:db8::2 vni 0 zero-checksum")
	again := kit.New(t, r.Run("show config"), kit.Options{})
	equal(t, "tunnels after loading", again.Run("show tunnels"), r.Run("show tunnels"))
	equal(t, "configuration after loading", again.Run("show config"), r.Run("show config"))
	equal(t, "GRE's", len(kit.Rows[shown](r.Router, "show gre tunnel")), 2)

	for _, name := range []string{"t", "vxlan0", "vxlan1", "vxlan2", "gre0", "gre1"} {
		r.Run("delete interface " + name)
	}
	if graph := r.Run("show graph"); strings.Contains(graph, "vxlan") || strings.Contains(graph, "tunnel") {
		t.Errorf("nodes are left:\n%s", graph)
	}
}

func TestTheTwoEndsHaveDifferentMACs(t *testing.T) {
	mac := func(src, dst string) string {
		return kit.Rows[struct{ MAC string }](kit.New(t, create("vxlan", src, dst, id, "t"), kit.Options{}), "show interface t")[0].MAC
	}
	equal(t, "the same MAC", mac("198.18.0.1", "198.18.0.2") == mac("198.18.0.2", "198.18.0.1"), false)
}
