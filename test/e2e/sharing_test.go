package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"weft/test/lab"
	"weft/test/needs"
)

// The addresses that Linux has on the router's eth1.
const linux4, linux6 = "10.0.0.9", "2001:db8:1::9"

// newSharedNetwork has Linux on both of the router's links, and ready to forward between them.
func newSharedNetwork(t *testing.T) network {
	t.Helper()
	n := newNetwork(t, 2)
	must(t, n.Router.AddAddress("eth1", linux4+"/24"), n.Router.AddAddress("eth1", linux6+"/64"),
		n.Router.AddAddress("eth2", "198.18.0.9/24"), n.Router.Forward())
	return n
}

// session is a connection from the client to Linux on the router.
func (n network) session(address string) net.Conn {
	n.t.Helper()
	listener := n.listen(n.Router, endpoint(address, 0))
	go lab.Echo(listener)
	conn, err := n.Client.Dial(patiently(n.t), "tcp", listener.Addr().String())
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// arrives reports whether any of a few datagrams from the client gets to a socket.
func (n network) arrives(at net.PacketConn, address string) bool {
	n.t.Helper()
	conn, err := n.Client.Dial(patiently(n.t), "udp", endpoint(address, at.LocalAddr().(*net.UDPAddr).Port))
	must(n.t, err)
	defer conn.Close()
	for range 3 {
		_, _ = conn.Write([]byte("probe")) // an earlier one may have been refused
		must(n.t, at.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
		if _, _, err := at.ReadFrom(make([]byte, 100)); err == nil {
			return true
		}
	}
	return false
}

func (n network) awaitArrival(at net.PacketConn, address string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if !n.arrives(at, address) {
			return errors.New("nothing arrives at " + address)
		}
		return nil
	})
}

func (n network) socket(host *lab.Host, port int) net.PacketConn {
	n.t.Helper()
	conn, err := host.ListenUDP(patiently(n.t), fmt.Sprint(":", port))
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// pinGateway lets the client send to the router whether or not anything there answers ARP.
func (n network) pinGateway() {
	n.t.Helper()
	must(n.t, n.Client.NeighSet(&netlink.Neigh{LinkIndex: n.device(n.Client, "eth0").Attrs().Index, State: netlink.NUD_PERMANENT,
		IP: net.ParseIP("10.0.0.1"), HardwareAddr: n.device(n.Router, "eth1").Attrs().HardwareAddr}))
}

func (n network) forgetNeighbors(hosts ...*lab.Host) {
	n.t.Helper()
	for _, host := range hosts {
		neighbors, err := host.NeighList(0, netlink.FAMILY_ALL)
		must(n.t, err)
		for _, neighbor := range neighbors {
			if neighbor.State&(netlink.NUD_PERMANENT|netlink.NUD_NOARP) == 0 {
				_ = host.NeighDel(&neighbor) // it may have gone by itself
			}
		}
	}
}

// awaitShare waits until `show share` has a text, or no longer has it.
func (d *daemon) awaitShare(text string, wanted bool) {
	d.t.Helper()
	eventually(d.t, func() error {
		if shown := d.ctl("show share").succeeds(); strings.Contains(shown, text) != wanted {
			return fmt.Errorf("waiting for %q to be listed (%v) in:\n%s", text, wanted, shown)
		}
		return nil
	})
	d.script("ip route add 203.0.113.0/24 via drop", "ip route del 203.0.113.0/24").succeeds() // so that the build is over
}

const onlyTCP = "firewall add permit from lan to wan proto tcp name tcp\n"

func TestHostConnectionSurvivesAttachKillAndRestart(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	router, sessions := launch{host: n.Router}, []net.Conn{n.session(linux4), n.session(linux6)}
	busy := n.session(linux4)
	finish := keepUp(t, func(int) error { time.Sleep(time.Millisecond); return lab.Bounce(patiently(t), busy, 10_000) })
	n.pinGateway()
	n.awaitArrival(n.socket(n.Server, 0), lab.Server4) // so Linux would let it through

	want := func(step string, closed bool) {
		t.Helper()
		n.forgetNeighbors(n.Client, n.Router)
		for _, conn := range sessions {
			if err := lab.Bounce(patiently(t), conn, 200_000); err != nil {
				t.Fatalf("%s: %v", step, err)
			}
		}
		if closed && n.arrives(n.socket(n.Server, 0), lab.Server4) {
			t.Fatalf("%s: what the firewall denies gets through", step)
		}
	}
	d := n.route(onlyTCP)
	n.wantTraffic()
	want("attached", true)
	router.weft(t, "detach", "eth1").fails("a daemon is using eth1")

	d.kill()
	want("killed", true)
	wantText(t, router.weft(t, "doctor", "eth1").succeeds(), "left closed", "weft detach eth1")
	bad := file(t, "bad.conf", lab.Routing+"create interface af_xdp host-if missing\n")
	router.weft(t, "run", bad, "--socket", bad+".sock").fails("no Linux device missing")
	want("failed to start", true)

	d = n.route(onlyTCP)
	n.wantTraffic()
	want("restarted", true)

	d = router.takeOver(d, "")
	n.wantTraffic()
	want("taken over", true)

	d.stop()
	want("stopped", true)

	for _, device := range []string{"eth1", "eth2", "eth2"} {
		router.weft(t, "detach", device).succeeds()
		n.wantGivenBack(device)
	}
	want("detached", false)
	n.awaitArrival(n.socket(n.Server, 0), lab.Server4)
	finish()
}

func TestStopLeavesClosedWhatLinuxWouldUse(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	must(t, n.Router.AddAddress("eth1", linux4+"/24"))
	n.route("").stop()
	if n.wantGivenBack("eth2"); !n.hasProgram("eth1") {
		t.Error("the shared device was given back")
	}
	must(t, n.Router.Forward())
	n.route("").stop()
	if !n.hasProgram("eth2") {
		t.Error("a device on which Linux forwards was given back")
	}
	n.route("").wantNoLeak() // which deletes the interfaces
	n.wantGivenBack("eth1")
	n.wantGivenBack("eth2")
}

func TestSharingFollowsLinuxAddresses(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.unprivileged(capabilities()).start(t, lab.Routing+"share add lan proto tcp dport 22\n")
	for _, address := range []string{linux4 + "/24", linux6 + "/64"} {
		addr, _, _ := strings.Cut(address, "/")
		must(t, n.Router.AddAddress("eth1", address), lab.Transfer(patiently(t), n.Client, n.Router, endpoint(addr, 0), 100_000))
		conn, err := n.Client.Dial(patiently(t), "udp", endpoint(addr, 7))
		must(t, err)
		at := n.socket(n.Router, 7)
		_, err = conn.Write(make([]byte, 5000)) // in fragments
		must(t, err, at.SetReadDeadline(time.Now().Add(patience)))
		_, _, err = at.ReadFrom(make([]byte, 5000))
		must(t, err, at.Close(), conn.Close())
		d.ctl("set interface ip address lan " + address).fails("Linux has " + addr + " on eth1")
	}
	d.ctl("nat44 add address " + linux4).fails("Linux has " + linux4)

	must(t, n.Router.AddAddress("eth1", "10.0.0.1/24")) // which weft had first
	eventually(t, func() error {
		if !strings.Contains(d.Log(), "keeper=weft") {
			return errors.New("the address that both have is not reported")
		}
		return nil
	})
	d.awaitShare("dst 10.0.0.1 ", false)
	if n.arrives(n.socket(n.Router, 0), "10.0.0.1") {
		t.Error("Linux gets the packets for weft's address")
	}
	gone, _ := netlink.ParseAddr(linux6 + "/64")
	must(t, n.Router.AddrDel(n.device(n.Router, "eth1"), gone))
	d.awaitShare(linux6, false)
	n.wantTraffic()
	d.wantNoLeak()
}

// Both have the same link-local address, from which both ask for a link-local neighbour.
func TestBothResolveTheSameNeighbor(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	must(t, n.Server.AddAddress("eth0", "fe80::2/64"), n.Server.AddAddress("lo", "2001:db8:3::1/128"))
	d := n.route("ip route add 2001:db8:3::/64 via fe80::2 wan\n")
	n.awaitArrival(n.socket(n.Server, 0), "2001:db8:3::1")
	n.awaitArrival(n.socket(n.Server, 0), lab.Server4)
	listener := n.listen(n.Server, ":0")
	go lab.Echo(listener)
	for _, address := range []string{fmt.Sprint("fe80::2%", n.device(n.Router, "eth2").Attrs().Index), lab.Server4} {
		n.forgetNeighbors(n.Router, n.Server)
		conn, err := n.Router.Dial(patiently(t), "tcp", endpoint(address, listener.Addr().(*net.TCPAddr).Port))
		must(t, err)
		must(t, lab.Bounce(patiently(t), conn, 1000), conn.Close())
	}
	d.wantNoLeak()
}

func TestDevicesOnTopGoOnWorking(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	container, err := lab.NewHost()
	must(t, err)
	defer container.Close()
	add := func(name string) error {
		return n.Router.LinkAdd(&netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{Name: name, ParentIndex: n.device(n.Router, "eth1").Attrs().Index}})
	}
	must(t, add("far"), n.Router.Give("far", container), container.SetLink("far", true), container.AddAddress("far", "10.0.0.8/24"))
	d := n.route("")
	must(t, lab.Transfer(patiently(t), n.Client, container, "10.0.0.8:0", 100_000))
	must(t, add("near"), n.Router.SetLink("near", true), n.Router.AddAddress("near", linux4+"/24"))
	must(t, lab.Transfer(patiently(t), n.Client, n.Router, linux4+":0", 100_000))
	d.awaitShare(n.device(n.Router, "near").Attrs().HardwareAddr.String(), false)
	n.wantTraffic()
}

func TestRulesLeaveFurtherTraffic(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	const other = "198.18.0.9" // of Linux, on another device
	d := n.route("firewall default forward deny\nshare add lan proto udp dport 5000-5001\n")
	n.awaitArrival(n.socket(n.Router, 5001), other)
	if n.arrives(n.socket(n.Router, 5002), other) || n.arrives(n.socket(n.Server, 5000), lab.Server4) {
		t.Error("Linux gets another port, or forwards the one that is named")
	}
	d.ctl("share add lan dst 198.18.0.0/30 proto udp").succeeds()
	n.awaitArrival(n.socket(n.Server, 0), lab.Server4)
	d.ctl("config rollback").succeeds()
	if n.arrives(n.socket(n.Server, 0), lab.Server4) {
		t.Error("the rule outlasts its rollback")
	}
}

// The server sends its offer to the new address, which Linux does not have yet.
func TestLinuxGetsALease(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "dnsmasq", "udhcpc")
	n := newNetwork(t, 1)
	n.route("share add lan host\n")
	ctx, stop := context.WithCancel(patiently(t))
	var served sync.WaitGroup
	defer served.Wait()
	defer stop()
	served.Go(func() {
		_, _ = n.Client.Run(ctx, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro", "--no-ping",
			"--dhcp-range=10.0.0.50,10.0.0.50") // it ends by being killed
	})
	wantText(t, n.run(n.Router, "udhcpc", "-i", "eth1", "-f", "-n", "-q", "-t", "50", "-T", "1", "-s", "/bin/true"), "lease of 10.0.0.50")
}

func TestShareCommands(t *testing.T) {
	t.Parallel()
	rules := "share add lan host\nshare add lan vlan 7\nshare add lan ethertype 0x88cc\nshare add lan mac 02:00:00:00:00:07\n" +
		"share add lan dst 2001:db8::/32 proto tcp dport 22\nshare add wan proto ospf\n"
	capture := file(t, "empty.pcap", "\xd4\xc3\xb2\xa1\x02\x00\x04\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\x00\x00\x01\x00\x00\x00")
	config := func(more string) string {
		return weft(t, "replay", file(t, "weft.conf", lab.Routing+rules+more), "--in", "lan="+capture, "-e", "show config").succeeds()
	}
	wantText(t, config("share add lan vlan 7\n"), rules)
	if shown := config(strings.ReplaceAll(strings.TrimSuffix(rules, "share add wan proto ospf\n"), "add", "del") + "delete interface wan\n"); strings.Contains(shown, "share") {
		t.Errorf("rules are left:\n%s", shown)
	}
	for line, cause := range map[string]string{
		"share add lan":                                    "say what to leave",
		"share add lan dport 22":                           "needs a protocol that has ports",
		"share add lan proto tcp dport 0":                  "ports start at 1",
		"share add lan vlan 4095":                          "from 1 to 4094",
		"share add lan ethertype 0x0800":                   "needs IP, ARP and VLAN frames itself",
		"share add lan ethertype 9000":                     "from 0x0600",
		"share add lan mac ff:ff:ff:ff:ff:ff":              "not a unicast MAC",
		"share del lan host":                               "has no rule `host`",
		"create interface pcap name p\nshare add p vlan 1": "only an af_xdp interface",
	} {
		weft(t, "check", file(t, "weft.conf", lab.Routing+line)).fails(cause)
	}
}

func TestSharedDeviceStaysClosedWhileItChanges(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	d, session, eth1 := n.route(onlyTCP), n.session(linux4), n.device(n.Router, "eth1")
	must(t, n.Router.SetLink("eth2", false))
	d.awaitLink("wan", "no-carrier", "")
	d.wantAsleep() // though the socket for copies has been given an error

	must(t, n.Router.SetLink("eth2", true), n.Router.Do(func() error { return netlink.LinkSetXdpFd(eth1, -1) }))
	eventually(t, func() error {
		if !n.hasProgram("eth1") || d.link("lan").State != "up" {
			return errors.New("the program that was taken off is not put back")
		}
		return nil
	})
	n.wantTraffic()

	n.pinGateway()
	must(t, n.Router.LinkSetMTU(eth1, 9500))
	d.awaitLink("lan", "no-carrier", "has MTU 9500")
	if must(t, lab.Bounce(patiently(t), session, 1000)); n.arrives(n.socket(n.Server, 0), lab.Server4) {
		t.Error("Linux forwards for a device that weft cannot use")
	}
	d.ctl("firewall del tcp").succeeds()
	d.wantNoLeak()
	n.wantGivenBack("eth1")
}

func TestSharingABridge(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "br0"}}
	must(t, n.Router.LinkAdd(bridge), n.Router.LinkSetMaster(n.device(n.Router, "eth1"), bridge),
		n.Router.SetLink("br0", true), n.Router.AddAddress("br0", linux4+"/24"))
	session := n.session(linux4)
	d := launch{host: n.Router}.start(t, "create interface af_xdp host-if br0 name lan\n"+
		"set interface ip address lan 10.0.0.1/24\nset interface state lan up\n")
	d.awaitLink("lan", "up", "generic XDP")
	_, err := lab.Ping(patiently(t), n.Client, "10.0.0.1")
	must(t, err, lab.Bounce(patiently(t), session, 200_000))
	d.kill()
	must(t, lab.Bounce(patiently(t), session, 200_000))
	launch{host: n.Router}.weft(t, "detach", "br0").succeeds()
	n.wantGivenBack("br0")
}

func TestJumboFrames(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	d := n.route(outbound, "--workers", "2")
	setMTU := func(mtu int) {
		for _, end := range []struct {
			host *lab.Host
			name string
		}{{n.Client, "eth0"}, {n.Server, "eth0"}, {n.Router, "eth1"}, {n.Router, "eth2"}} {
			must(t, end.host.LinkSetMTU(n.device(end.host, end.name), mtu))
		}
		eventually(t, func() error {
			if lan, wan := d.link("lan"), d.link("wan"); lan.MTU != mtu || wan.MTU != mtu || lan.State != "up" || wan.State != "up" {
				return fmt.Errorf("got %+v and %+v", lan, wan)
			}
			return nil
		})
	}
	wantJumbos := func(ctx context.Context) {
		t.Helper()
		for _, v := range versions() {
			const size = 9_000_000
			before := d.link("wan").Tx
			must(t, lab.Transfer(ctx, n.Client, n.Server, v.serverPort(0), size))
			if frames := d.link("wan").Tx - before; frames > size/2000 {
				t.Errorf("%s: %d bytes took %d frames", v.name, size, frames)
			}
		}
		must(t, lab.Transfer(ctx, n.Client, n.Router, linux4+":0", 1e6))
	}
	setMTU(9000)
	wantJumbos(patiently(t))
	d = launch{host: n.Router}.takeOver(d, "")
	wantJumbos(patiently(t))
	setMTU(1500)
	n.wantTraffic()
	d.ctl("firewall del outbound").succeeds()
	d.wantNoLeak()
}
