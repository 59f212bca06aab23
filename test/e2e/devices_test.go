package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"weft/test/lab"
)

func (n network) device(host *lab.Host, name string) netlink.Link {
	n.t.Helper()
	link, err := host.LinkByName(name)
	must(n.t, err)
	return link
}

// hasProgram reports whether a device of the router has an XDP program.
func (n network) hasProgram(name string) bool {
	n.t.Helper()
	xdp := n.device(n.Router, name).Attrs().Xdp
	return xdp != nil && xdp.Attached
}

// wantGivenBack wants a device of the router to be as weft found it.
func (n network) wantGivenBack(name string) {
	n.t.Helper()
	eventually(n.t, func() error { // after a kill, the kernel clears up in its own time
		if attrs := n.device(n.Router, name).Attrs(); n.hasProgram(name) || len(attrs.AltNames) != 0 || attrs.Promisc != 0 || attrs.Allmulti != 0 {
			return fmt.Errorf("%s is not given back: %+v", name, attrs)
		}
		return nil
	})
}

// spare gives the router a further veth, both of whose ends are its own, and down.
func (n network) spare(name string) netlink.Link {
	n.t.Helper()
	veth := netlink.NewVeth(netlink.LinkAttrs{Name: name, TxQLen: -1})
	veth.PeerName = name + "peer"
	must(n.t, n.Router.LinkAdd(veth))
	return n.device(n.Router, name)
}

// unnoticed makes changes while the daemon is stopped, so that it sees only their sum.
func (d *daemon) unnoticed(change func()) {
	d.t.Helper()
	must(d.t, d.Process.Signal(syscall.SIGSTOP))
	defer func() { must(d.t, d.Process.Signal(syscall.SIGCONT)) }()
	eventually(d.t, func() error {
		if states := d.threadStates(); strings.Trim(states, "T") != "" {
			return fmt.Errorf("the daemon has not stopped; its threads are %q", states)
		}
		return nil
	})
	change()
}

func TestShowInterfaceSaysHowItIsAttached(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	d := n.route("")
	n.wantTraffic()
	lan := d.link("lan")
	if lan.Mode != "copy, native XDP, 2-queue eth1" || lan.Queues != 2 || lan.MTU != 1500 || lan.Rx == 0 || lan.Tx == 0 ||
		lan.MAC != n.device(n.Router, "eth1").Attrs().HardwareAddr.String() {
		t.Errorf("got %+v", lan)
	}
	wantText(t, d.ctl("show interface").succeeds(), lan.Mode)
}

// setServerLink restores what Linux forgets about a device that goes down.
func (n network) setServerLink(up bool) error {
	if err := n.Server.SetLink("eth0", up); err != nil || !up {
		return err
	}
	return errors.Join(n.Server.AddAddress("eth0", lab.Server6+"/64"),
		n.Server.RouteAdd(&netlink.Route{Gw: net.ParseIP("198.18.0.1")}), n.Server.RouteAdd(&netlink.Route{Gw: net.ParseIP("2001:db8:2::1")}))
}

func TestLinkFlaps(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	d := n.route(outbound, "--workers", "2")
	for _, flap := range []func(up bool) error{
		func(up bool) error { return n.Router.SetLink("eth2", up) },
		n.setServerLink,
	} {
		for range 2 {
			must(t, flap(false))
			d.awaitLink("wan", "no-carrier", "eth2")
			wantText(t, d.ctl("ping "+lab.Server4+" repeat 1").fails("did not answer"), "0 answered")
			must(t, flap(true))
			d.awaitLink("wan", "up", "eth2")
			n.wantTraffic()
		}
		for range 20 {
			must(t, flap(false), flap(true))
		}
		n.wantTraffic()
	}
	d.ctl("firewall del outbound").succeeds()
	d.wantNoLeak()
}

func TestDeletedAndRecreatedDevice(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	// There are too few buffers for this to go on working if each deleted device kept its own.
	d := n.route("", "--workers", "2", "--buffers", "18000")
	for range 3 {
		must(t, n.Router.LinkDel(n.device(n.Router, "eth2")))
		d.awaitLink("wan", "no-carrier", "there is no Linux device eth2")
		d.script("ip route add 192.0.2.0/24 via drop", "ip route del 192.0.2.0/24").succeeds()
		_, err := lab.Ping(patiently(t), n.Client, "10.0.0.1")
		must(t, err, n.PlugServer())
		n.wantTraffic()
	}
	d.unnoticed(func() { must(t, n.Router.LinkDel(n.device(n.Router, "eth2")), n.PlugServer()) })
	n.wantTraffic()
	d.wantNoLeak()
}

// The device keeps its number and its program, but the kernel has unbound its sockets.
func TestDeviceThatLeavesTheNamespaceAndReturns(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route("")
	elsewhere, err := lab.NewHost()
	must(t, err)
	defer elsewhere.Close()
	d.unnoticed(func() {
		must(t, n.Router.Give("eth2", elsewhere), elsewhere.Give("eth2", n.Router), n.Router.SetLink("eth2", true))
	})
	n.wantTraffic()
	d.wantNoLeak()
}

func TestRenamedDeviceIsGivenBack(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route("")
	eth2 := n.device(n.Router, "eth2")
	must(t, n.Router.LinkSetDown(eth2))
	d.awaitLink("wan", "no-carrier", "eth2")
	must(t, n.Router.LinkSetName(eth2, "other"))
	d.awaitLink("wan", "no-carrier", "there is no Linux device eth2")
	n.wantGivenBack("other")
	must(t, n.Router.LinkSetName(eth2, "eth2"))
	n.wantTraffic()
}

// weft puts down what it brought up, but not a new device that happens to have the same number.
func TestSuccessorWithTheSameIndexStaysUp(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	old := n.spare("eth3")
	d := n.route("create interface af_xdp host-if eth3\nset interface state eth3 up\n")
	d.unnoticed(func() {
		veth := netlink.NewVeth(netlink.LinkAttrs{Name: "eth3", Index: old.Attrs().Index, TxQLen: -1})
		veth.PeerName = "eth3peer"
		must(t, n.Router.LinkDel(old), n.Router.LinkAdd(veth), n.Router.SetLink("eth3", true), n.Router.SetLink("eth3peer", true))
	})
	eventually(t, func() error {
		if !n.hasProgram("eth3") {
			return errors.New("the new device is not attached")
		}
		return nil
	})
	d.stop()
	if n.device(n.Router, "eth3").Attrs().Flags&net.FlagUp == 0 {
		t.Error("the new device was put down")
	}
}

func TestPeerChangesItsMAC(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route("")
	n.wantTraffic()
	mac := net.HardwareAddr{2, 0, 0, 0, 0, 0x77}
	must(t, n.Server.LinkSetHardwareAddr(n.device(n.Server, "eth0"), mac))
	for _, v := range versions() { // the server has forgotten its neighbours, and so asks for the router
		must(t, lab.Transfer(patiently(t), n.Server, n.Client, endpoint(v.client, 0), 100_000))
	}
	n.wantTraffic()
	if neighbors := d.ctl("show ip neighbors").succeeds(); strings.Count(neighbors, mac.String()) < 2 {
		t.Errorf("the new MAC is not known in both IP versions:\n%s", neighbors)
	}
}

func TestChangeThatFailsHalfWay(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.spare("eth3")
	d := n.route("")
	before := d.ctl("show config").succeeds()
	transfer := make(chan error, 1)
	go func(ctx context.Context) { transfer <- lab.Transfer(ctx, n.Client, n.Server, lab.Server4+":80", 20e6) }(patiently(t))

	d.script(
		"delete interface wan",
		"create interface af_xdp host-if eth3",
		"create interface af_xdp host-if missing",
	).fails("stdin:3: ", "there is no Linux device missing")

	n.wantGivenBack("eth3")
	if n.device(n.Router, "eth3").Attrs().Flags&net.FlagUp != 0 {
		t.Error("eth3 was down, and is left up")
	}
	if after := d.ctl("show config").succeeds(); after != before {
		t.Errorf("the configuration has become:\n%s", after)
	}
	must(t, <-transfer)
	n.wantTraffic()
	d.ctl("create interface af_xdp host-if eth3").succeeds()
	d.wantNoLeak()
}

func TestStartThatFailsHalfWay(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	config := file(t, "weft.conf", "create interface af_xdp host-if eth1\ncreate interface af_xdp host-if missing\n")
	launch{host: n.Router}.weft(t, "run", config, "--socket", config+".sock").fails(config+":2: ", "no Linux device missing")
	n.wantGivenBack("eth1")
}

// The library detaches a program when the collector finds it unreferenced.
func TestProgramSurvivesGarbageCollection(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := launch{host: n.Router, env: []string{"GOGC=1", "GODEBUG=gctrace=1"}}.start(t, lab.Routing)
	collections := func() int { return strings.Count(d.Log(), "\ngc ") }
	enough := collections() + 3
	eventually(t, func() error {
		if _, err := d.Ctl(patiently(t), strings.Repeat("show graph\n", 20)); err != nil || collections() < enough {
			return errors.Join(err, errors.New("the collector has not run"))
		}
		return nil
	})
	if !n.hasProgram("eth1") || !n.hasProgram("eth2") || strings.Count(d.Log(), "msg=attached") != 2 {
		t.Errorf("a program was detached:\n%s", d.Log())
	}
	n.wantTraffic()
}

// A stop gives back a device that Linux does nothing with. After a kill that takes `weft detach`.
func TestEndingGivesTheDevicesBack(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*daemon){"SIGTERM": (*daemon).stop, "SIGKILL": (*daemon).kill} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, 2)
			d := n.route("set interface mac address wan 02:00:00:00:00:55\n") // which makes eth2 promiscuous
			n.wantTraffic()
			if !n.hasProgram("eth1") || n.device(n.Router, "eth2").Attrs().Promisc == 0 {
				t.Fatal("the devices were never taken")
			}
			end(d)
			for _, device := range []string{"eth1", "eth2"} {
				if n.hasProgram(device) != (name == "SIGKILL") {
					t.Errorf("%s: hasProgram is %v", device, n.hasProgram(device))
				} else if name == "SIGKILL" {
					launch{host: n.Router}.weft(t, "detach", device).succeeds()
				}
			}
			n.wantGivenBack("eth1")
			n.wantGivenBack("eth2")
			must(t, n.Router.AddAddress("eth1", "10.0.0.1/24"))
			must(t, lab.Transfer(patiently(t), n.Client, n.Router, "10.0.0.1:80", 100_000))
		})
	}
}

// A queue stays taken for a moment after its socket is closed.
func TestRestartAtOnce(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	for range 3 {
		d := n.route("")
		n.wantTraffic()
		d.stop()
	}
}

func TestDevicesThatAreRefused(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.route("")
	must(t, n.Router.LinkSetMTU(n.spare("jumbo"), 9217))
	second := launch{host: n.Router}.start(t, "")
	for device, cause := range map[string]string{
		"eth1":  "another weft",
		"jumbo": "ip link set dev jumbo mtu 9000",
		"lo":    "not an Ethernet device",
	} {
		second.ctl("create interface af_xdp host-if " + device).fails(cause)
	}
	second.wantNoLeak()
	n.wantTraffic()
}
