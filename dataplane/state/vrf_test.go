package state_test

import (
	"net/netip"
	"os"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// The fixture is a directory that a weft without VRFs left at a stop. It must never be made anew.
func TestVersion1WithItsLog(t *testing.T) {
	began := time.Unix(1_700_000_000, 0)
	left := remains{t, t.TempDir(), began.Add(time.Hour)}
	must(t, os.CopyFS(left.path, os.DirFS("testdata/version1-run")))
	back := func(outside string) packets.IP {
		return packets.IP{Src: netip.MustParseAddrPort(far), Dst: netip.MustParseAddrPort(outside)}
	}
	for range 2 { // the second run reads what the first has made of it
		l := left.start(time.Second, blocks, 3)
		if got := l.ownerAt(back("192.0.2.1:60097"), began); got != (owner{Subscriber: "10.0.0.2", End: "2023-11-14T22:20:21.000Z"}) {
			t.Errorf("the returned block was %+v", got)
		}
		for outside, inside := range map[string]string{"192.0.2.1:9265": "10.0.0.3", "192.0.2.1:20569": "10.0.0.4"} {
			if p, _ := l.pass("wan", back(outside).UDP(nil)); p.Dst.String() != inside || l.ownerAt(back(outside), l.Now()) != (owner{Subscriber: inside}) {
				t.Errorf("%s leads to %v, and is logged as %+v", outside, p.Dst, l.ownerAt(back(outside), l.Now()))
			}
		}
		l.wantLines(3)
		left = l.stop()
	}
}

func TestTenantsKeepTheirFlowsAndBlocks(t *testing.T) {
	tenants := func(red, blue int) string {
		return blocks + kit.Tenant("red", red) + kit.Tenant("blue", blue) + `set interface nat44 in red
set interface nat44 in blue
firewall add permit to wan
ip route add 0.0.0.0/0 table 1 via 198.18.0.2 wan
ip route add 0.0.0.0/0 table 2 via 198.18.0.2 wan
ip route add ::/0 table 1 via 2001:db8:2::2 wan
ip route add 172.16.0.0/24 table 1 via lan
set interface ip address lan 172.16.0.1/24
set interface ip address red 10.1.0.1/24
ip route add 10.1.0.0/24 via red
firewall add permit from red to lan
`
	}
	leaked := packets.Between("10.1.0.5:1", "172.16.0.9:2")
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			l, replies := begin(t, tenants(1, 2), 1), map[string][]byte{}
			for _, tenant := range []string{"lan", "red", "blue"} {
				sent := kit.Only(t, l.Send(tenant, host(0, 53).UDP(nil)), "wan")
				outside := netip.AddrPortFrom(sent.Src, uint16(sent.Payload[0])<<8|uint16(sent.Payload[1]))
				replies[tenant] = packets.Between(far, outside.String()).UDP(nil)
			}
			kit.Only(t, l.Send("red", leaked.UDP(nil)), "lan")
			for _, workers := range []int{3, 2} {
				l = end(l).start(time.Second, tenants(1, 2), workers)
				for tenant, reply := range replies {
					kit.Only(t, l.Send("wan", reply), tenant)
				}
				kit.Only(t, l.Send("lan", leaked.Reversed().UDP(nil)), "red")
				l.wantFlows(4)
			}
			l.wantLines(3)
			end(l).start(time.Second, tenants(2, 1), 2).wantFlows(1) // no tenant gets the other's
		})
	}
}
