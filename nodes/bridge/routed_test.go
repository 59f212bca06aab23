package bridge_test

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func gateway() string {
	return ports(2) + `create loopback interface mac 02:00:00:00:00:01 name lan
		set interface l2 bridge lan 1 bvi
		create interface af_xdp host-if eth9 name wan
		set interface mac address wan 02:00:00:00:00:02
		set interface state lan up
		set interface state wan up
		set interface ip address lan 10.0.0.1/24
		set interface ip address lan 2001:db8:1::1/64
		set interface ip address wan 198.18.0.1/24
		set interface ip address wan 2001:db8:2::1/64
		ip route add 0.0.0.0/0 via 198.18.0.2 wan
		ip route add ::/0 via 2001:db8:2::2 wan
		set ip neighbor wan 198.18.0.2 02:00:00:00:00:04
		set ip neighbor wan 2001:db8:2::2 02:00:00:00:00:04
		firewall add permit from lan to wan
		set interface nat44 in lan out wan
		nat44 add interface address wan
		`
}

func TestRoutedInterfaceWithFirewallAndNAT(t *testing.T) {
	for _, f := range kit.Families() {
		r := kit.New(t, gateway(), kit.Options{Wired: true, Workers: 2})
		host, router := packets.HostAt(f.Host, "02:00:00:00:00:99"), packets.HostAt(f.Lan, kit.LanMAC)
		var outs []string
		for _, sent := range r.Send("p1", host.Ask(router.Addr)) {
			outs = append(outs, sent.Interface)
		}
		if slices.Sort(outs); !slices.Equal(outs, []string{"p0", "p1"}) {
			t.Fatalf("%s: the question and its answer left by %v; drops: %v", f.Name, outs, r.Drops())
		}
		for range 2 {
			out := kit.Only(t, r.Send("p1", f.Outbound().UDP(nil)), "wan")
			if want := map[bool]string{false: f.Wan, true: f.Host}[f.Six]; out.Src.String() != want {
				t.Errorf("it left from %v, want %s", out.Src, want)
			}
			back := packets.Between(f.Far, out.Src.String()).ToMAC(kit.WanMAC)
			if !f.Six {
				back.Dst = netip.AddrPortFrom(out.Src, binary.BigEndian.Uint16(out.Payload))
			}
			kit.Only(t, r.Send("wan", back.UDP(nil)), "p1")
		}
		if sent := r.Send("wan", packets.Between(f.Gateway, f.Host).ToMAC(kit.WanMAC).UDP(nil)); len(sent) > 0 {
			t.Errorf("%s: a stranger got in", f.Name)
		}
		r.Drops()
		r.WantDropped("p0", frame([6]byte(router.MAC), everyone), "source MAC is fixed to another port")
	}
}

func TestRoutingBetweenBridgesInAReplay(t *testing.T) {
	r := kit.New(t, gateway()+`create loopback interface name dmz
		set interface l2 bridge dmz 2 bvi
		set interface l2 bridge p1 2
		set interface state dmz up
		set interface ip address dmz 10.1.0.1/24
		firewall add permit from lan to dmz`, kit.Options{})
	if sent := r.Send("p0", slices.Repeat([][]byte{packets.Between("10.0.0.5:7", "10.1.0.5:7").UDP(nil)}, 300)...); len(kit.Decoded(t, sent, "p1")) != 300 {
		t.Errorf("%d were sent; drops: %v", len(sent), r.Drops())
	}
}
