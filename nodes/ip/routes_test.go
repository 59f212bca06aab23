package ip_test

import (
	"slices"
	"strings"
	"testing"

	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

type routeRow struct{ Prefix, Type, Gateway, Interface string }

func TestRouteToDropIsSilent(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		r.Run("ip route add " + f.Far + " via drop")
		r.WantDropped("lan", f.Outbound().WithTTL(1).UDP(nil), "route says drop")
		r.Run("ip route del " + f.Far + " via drop")
		kit.Only(t, r.Send("lan", f.Outbound().UDP(nil)), "wan")
	}
}

func TestRoutesFollowTheirInterface(t *testing.T) {
	run := func(commands string) func(*kit.Router) { return func(r *kit.Router) { r.Run(commands) } }
	carrier := func(on bool) func(*kit.Router) {
		return func(r *kit.Router) { r.Alter("wan", func(i *iface.Info) { i.Carrier = on }) }
	}
	for name, c := range map[string]struct{ lose, regain func(*kit.Router) }{
		"down":       {run("set interface state wan down"), run("set interface state wan up")},
		"monitor":    {run("set interface mode wan monitor"), run("set interface mode wan routed")},
		"no carrier": {carrier(false), carrier(true)},
		"deleted":    {run("delete interface wan"), run("delete interface lan\n" + kit.Routing)},
	} {
		t.Run(name, func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{})
			frames := [][]byte{udp(v4.Host, v4.Far), udp(v4.Host, v4.Gateway), udp(v6.Host, v6.Far), udp(v6.Host, v6.Gateway)}
			c.lose(r)
			if n := len(kit.Decoded(t, r.Send("lan", frames...), "lan")); n != 4 {
				t.Errorf("%d errors came back, want 4", n)
			}
			r.WantDrops(map[string]uint64{"no route": 4})
			c.regain(r)
			if n := len(kit.Decoded(t, r.Send("lan", frames...), "wan")); n != 4 {
				t.Errorf("%d of 4 were forwarded afterwards", n)
			}
		})
	}
}

func TestIPv4RouteThroughIPv6Gateway(t *testing.T) {
	r := kit.New(t, kit.Routing+"set ip neighbor wan fe80::7 02:00:00:00:00:07\nip route add 203.0.113.0/24 via fe80::7 wan", kit.Options{Wired: true})
	if p := kit.Only(t, r.Send("lan", v4.Outbound().UDP(nil)), "wan"); p.DstMAC != "02:00:00:00:00:07" {
		t.Errorf("it went to %s", p.DstMAC)
	}
}

func TestBothAddressesOfASlash31AreHosts(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface ip address lan 192.0.2.0/31", kit.Options{})
	kit.Only(t, r.Send("wan", udp(v4.Far, "192.0.2.1")), "lan")
	kit.Only(t, r.Send("lan", packets.Between("192.0.2.1", "192.0.2.0").Echo(1)), "lan")
}

func TestRejectedCommandsChangeNothing(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	probes := [][]byte{udp(v4.Host, v4.Far), udp(v6.Host, v6.Far)}
	const state = "show config\nshow ip fib\nshow ip6 fib"
	before, sent := r.Run(state), r.Send("lan", probes...)
	for _, c := range []struct{ command, cause string }{
		{"ip route add 0.0.0.0/0 via drop", "already has a route"},
		{"ip route add 192.0.2.1 via 192.0.2.1", "via itself"},
		{"ip route add 203.0.113.0/24 via 10.0.0.1", "own address"},
		{"ip route add 2001:db8:9::/48 via 2001:db8:1::1 wan", "own address"},
		{"set interface ip address wan 198.18.0.2/24", "gateway of a route"},
		{"ip route add 203.0.113.0/24", "starts with `via`"},
		{"ip route del 0.0.0.0/0 wan", "starts with `via`"},
		{"ip route add 203.0.113.0/24 via drop wan", "unexpected"},
		{"ip route add 203.0.113.0/24 via reject weight 2", "takes options"},
		{"ip route add 203.0.113.0/24 via lan weight 0", "65536"},
		{"ip route add 203.0.113.0/24 via 10.0.0.2 lan resolve-via-host", "no interface is looked up"},
		{"ip route add 203.0.113.0/24 via lan table 7", "no table 7"},
		{"ip route add 203.0.113.0/24 via lookup-in-table 0", "that table again"},
		{"ip table add 32768", "32767"},
		{"ip table del 0", "cannot be deleted"},
		{"ip table add 7\nset interface ip table lan 7\nip table del 7", "lan is in table 7"},
		{"ip table add 7\nip route add 192.0.2.0/24 via lookup-in-table 7\nip table del 7", "another table"},
		{"ip table add 7\nset interface ip table wan 7\nset interface ip address wan 10.0.0.1/24\nset interface ip table wan 0", "clashes"},
		{"ip route add 2001:db8:9::/48 via fe80::1", "name the interface"},
		{"ip route add 203.0.113.0/24 via 224.0.0.1 wan", "cannot be a gateway"},
		{"ip route add 203.0.113.0/24 via 10.0.0.2 dmz", "no interface"},
		{"ip route add 203.0.113.9/24 via lan", "bits set past its length"},
		{"ip route add 203.0.113.0/24 via 10.0.0.2 lan quickly", "unexpected"},
		{"ip route del 203.0.113.0/24", "no route"},
		{"ip route del 10.0.0.0/24", "no route"},
		{"ip route del 0.0.0.0/0 via 198.18.0.3", "is via 198.18.0.2 wan"},
		{"ip route del ::/0 via drop", "is via 2001:db8:2::2 wan"},
		{"set interface ip address wan 10.0.0.1/16", "clashes"},
		{"set interface ip address wan 2001:db8:1::2/64", "clashes"},
		{"set interface ip address lan 10.0.1.255/24", "cannot be the address"},
		{"set interface ip address lan 127.0.0.1/8", "cannot be the address"},
		{"set interface ip address lan ff02::1/64", "cannot be the address"},
		{"set interface ip address lan 10.0.1.1/0", "cannot be the address"},
		{"set interface ip address del lan 10.0.0.1/25", "has no address"},
		// This one fails only after the lookup tables have been made.
		{"ip route del ::/0\ndelete interface wan\nset interface mtu 9000 lan", "more than"},
	} {
		r.Alter("lan", func(i *iface.Info) { i.MaxMTU = 1500 })
		_, err := r.Try("ip route add 203.0.113.9 via drop\nip route add 2001:db8:9::9 via lan\n" + c.command)
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want an error with %q", c.command, err, c.cause)
		}
		if after := r.Run(state); after != before || !slices.EqualFunc(r.Send("lan", probes...), sent, kit.SameFrame) {
			t.Fatalf("%s changed the router:\n%s", c.command, after)
		}
	}
}

func TestShowFIB(t *testing.T) {
	r := kit.New(t, kit.Routing+"ip route add 192.0.2.0/24 via drop\nip route add 10.0.0.0/24 via drop\nip route del ::/0", kit.Options{})
	for command, want := range map[string][]routeRow{
		"show ip fib": {
			{"0.0.0.0/0", "via", "198.18.0.2", "wan"},
			{"10.0.0.0/24", "attached", "", "lan"}, {"10.0.0.1/32", "local", "", ""}, {"10.0.0.255/32", "broadcast", "", ""},
			{"192.0.2.0/24", "drop", "", ""},
			{"198.18.0.0/24", "attached", "", "wan"}, {"198.18.0.1/32", "local", "", ""}, {"198.18.0.255/32", "broadcast", "", ""},
		},
		"show ip6 fib": {
			{"2001:db8:1::/64", "attached", "", "lan"}, {"2001:db8:1::1/128", "local", "", ""},
			{"2001:db8:2::/64", "attached", "", "wan"}, {"2001:db8:2::1/128", "local", "", ""},
		},
		"show ip fib 192.0.2.7":      {{"192.0.2.0/24", "drop", "", ""}},
		"show ip fib 192.0.2.0/23":   {{"0.0.0.0/0", "via", "198.18.0.2", "wan"}},
		"show ip fib 127.0.0.1":      {{"127.0.0.0/8", "martian", "", ""}},
		"show ip6 fib 2001:db8:9::9": {{"::/0", "unreachable", "", ""}},
	} {
		if got := kit.Rows[routeRow](r, command); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", command, got, want)
		}
	}
	for command, want := range map[string]int{"show ip fib summary": 8, "show ip6 fib summary": 4} {
		if got := kit.Rows[struct{ Routes int }](r, command); got[0].Routes != want {
			t.Errorf("%s counts %d routes, want %d", command, got[0].Routes, want)
		}
	}
}

func TestShowAddresses(t *testing.T) {
	type row struct{ Interface, Address string }
	r := kit.New(t, kit.Routing+"delete interface wan", kit.Options{})
	want := []row{{"lan", "10.0.0.1/24"}, {"lan", "2001:db8:1::1/64"}, {"lan", kit.LanLinkLocal + "/64"}}
	if got := kit.Rows[row](r, "show interface address"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
