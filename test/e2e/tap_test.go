package e2e

import (
	"errors"
	"net"
	"testing"

	"github.com/vishvananda/netlink"

	"weft/test/lab"
	"weft/test/needs"
)

func newHost(t *testing.T) *lab.Host {
	t.Helper()
	needs.Root(t)
	h, err := lab.NewHost()
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return h
}

func TestJumboFramesCrossTapsInOtherNamespaces(t *testing.T) {
	t.Parallel()
	router, client, server := newHost(t), newHost(t), newHost(t)
	d := launch{host: router}.start(t, `create tap host-if a
create tap host-if-name b name wan
set interface mtu 9000 a
set interface mtu 9000 wan
set interface ip address a 10.0.0.1/24
set interface ip address wan 198.18.0.1/24
set interface state a up
set interface state wan up
firewall add permit from a to wan name out
`, "--workers", "2")
	for host, tap := range map[*lab.Host][3]string{client: {"a", lab.Client4, "10.0.0.1"}, server: {"b", lab.Server4, "198.18.0.1"}} {
		must(t, router.Give(tap[0], host), host.SetLink(tap[0], true), host.AddAddress(tap[0], tap[1]+"/24"))
		must(t, host.RouteAdd(&netlink.Route{Gw: net.ParseIP(tap[2])}))
	}
	const size = 2_000_000
	must(t, lab.Transfer(patiently(t), client, server, lab.Server4+":0", size))
	rows := show[struct {
		Packets int `json:"rx_packets"`
		Bytes   int `json:"rx_bytes"`
	}](d, "show interface a")
	if rows[0].Bytes/rows[0].Packets < 2000 {
		t.Errorf("the frames were not jumbo: %+v", rows[0])
	}
	d.ctl("set interface mtu 9001 a").fails("more than the 9000")
	d.ctl("firewall del out").succeeds()
	d.wantNoLeak()
	if _, err := client.LinkByName("a"); !errors.As(err, &netlink.LinkNotFoundError{}) {
		t.Errorf("the tap outlasts its interface: %v", err)
	}
}

func TestTapsThatCannotBeHad(t *testing.T) {
	t.Parallel()
	host := newHost(t)
	d := launch{host: host}.start(t, "create tap host-if a\nset interface state a up\n")
	d.ctl("create tap host-if lo").fails("is not a tap")
	d.ctl("create tap host-if a name b").fails("already used by interface a")
	d.ctl("create tap host-if tap%d name b").fails("cannot name a Linux device")
	launch{host: host}.start(t, "").ctl("create tap host-if a").fails("another program has it open")

	link, err := host.LinkByName("a")
	must(t, err, host.LinkDel(link))
	eventually(t, func() error {
		_, err := host.LinkByName("a")
		return err
	})
}
