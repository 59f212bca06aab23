package e2e

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

func throughPacketSockets() string {
	return strings.NewReplacer("interface af_xdp host-if", "host-interface name", " name lan", " as lan", " name wan", " as wan").Replace(lab.Routing)
}

func (n network) routeByPacketSockets(more string, flags ...string) *daemon {
	n.t.Helper()
	d := launch{host: n.Router}.start(n.t, throughPacketSockets()+more, flags...)
	d.awaitLink("lan", "up", "AF_PACKET")
	d.awaitLink("wan", "up", "AF_PACKET")
	return d
}

// wantSegments has the client send one super-packet, which the server must get as so many datagrams, once each.
func (n network) wantSegments(address string, count, size int) {
	n.t.Helper()
	receiver, err := n.Server.ListenUDP(patiently(n.t), endpoint(address, 0))
	must(n.t, err)
	defer receiver.Close()
	sender, err := n.Client.Dial(patiently(n.t), "udp", receiver.LocalAddr().String())
	must(n.t, err)
	defer sender.Close()
	raw, err := sender.(*net.UDPConn).SyscallConn()
	must(n.t, err, raw.Control(func(fd uintptr) { must(n.t, unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_SEGMENT, size)) }))
	data, space := packets.Pattern(count*size-1), make([]byte, 2*size)
	_, err = sender.Write(data)
	must(n.t, err, receiver.SetReadDeadline(time.Now().Add(30*time.Second)))
	for want := range slices.Chunk(data, size) {
		length, _, err := receiver.ReadFrom(space)
		if err != nil || !bytes.Equal(space[:length], want) {
			n.t.Fatalf("a datagram to %s has come with %d bytes (%v), want %d others", address, length, err, len(want))
		}
	}
}

func (n network) ingressFilters(name string) int {
	n.t.Helper()
	filters, err := n.Router.FilterList(n.device(n.Router, name), netlink.HANDLE_MIN_INGRESS)
	must(n.t, err)
	return len(filters)
}

func TestHostInterfacesCarryWhatLinuxLeavesToOffloads(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip")
	n := newNetwork(t, 1)
	d := n.routeByPacketSockets(outbound+"set interface checksums lan verify\n", "--workers", "2")
	n.wantTraffic()
	for _, v := range versions() {
		must(t, lab.Transfer(patiently(t), n.Client, n.Server, v.serverPort(0), 10_000_000))
		n.wantSegments(v.server, 50, 1200)
	}
	for _, end := range []struct {
		host          *lab.Host
		remote, inner string
	}{{n.Client, lab.Server4, "192.168.0.1/24"}, {n.Server, lab.Client4, "192.168.0.2/24"}} {
		n.ip(end.host, "link add vx type vxlan id 1 dstport 4789 udpcsum remote "+end.remote, "link set vx mtu 1450 up", "address add "+end.inner+" dev vx")
	}
	d.ctl("firewall add permit from wan proto udp dport 4789 name tunnel").succeeds()
	must(t, lab.Transfer(patiently(t), n.Client, n.Server, "192.168.0.2:0", 1_000_000))
	n.wantSegments("192.168.0.2", 50, 1200)
	wantNoBadChecksum(d)
	d.script("firewall del tunnel", "firewall del outbound").succeeds()
	d.wantNoLeak()
	if n.ingressFilters("eth1") != 0 {
		t.Error("a deleted interface has left its filter")
	}
}

func TestHostInterfacesCarryJumboFrames(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	enlarge := func(host *lab.Host, name string) { must(t, host.LinkSetMTU(n.device(host, name), 9000)) }
	enlarge(n.Client, "eth0")
	enlarge(n.Server, "eth0")
	enlarge(n.Router, "eth1")
	d := n.routeByPacketSockets("")
	enlarge(n.Router, "eth2") // after its ring was made
	eventually(t, func() error {
		if mtu := d.link("wan").MTU; mtu != 9000 {
			return fmt.Errorf("the MTU is %d", mtu)
		}
		return nil
	})
	n.wantTraffic()
	n.wantSegments(lab.Server4, 1, 9000-28+1)
	n.wantSegments(lab.Server6, 7, 9000-48)
	must(t, lab.Transfer(patiently(t), n.Server, n.Client, lab.Client4+":0", 2_000_000))
}

// sendRaw sends frames by a device, as they are.
func (n network) sendRaw(host *lab.Host, name string, frames ...[]byte) {
	n.t.Helper()
	to := &unix.SockaddrLinklayer{Ifindex: n.device(host, name).Attrs().Index}
	must(n.t, host.Do(func() error {
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		for i := 0; err == nil && i < len(frames); i++ {
			err = unix.Sendto(fd, frames[i], 0, to)
		}
		_ = unix.Close(fd)
		return err
	}))
}

func TestHostInterfacesGetTagsBackAndNothingThatLeaves(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.routeByPacketSockets(`create sub-interfaces lan 7
create sub-interfaces lan 8 dot1ad 7 inner-dot1q 9
create sub-interfaces lan 10
set interface state lan.7 up
set interface state lan.8 up
set interface state lan.10 up
`, "--workers", "2")
	frame := packets.Between("192.0.2.1:1", "192.0.2.2:2").Sized(100)
	tagged := func(tags ...byte) []byte { return slices.Concat(frame[:12], tags, frame[12:]) }
	n.sendRaw(n.Router, "eth1", tagged(0x81, 0, 0, 10))
	n.sendRaw(n.Client, "eth0", tagged(0x81, 0, 0xa0, 7), tagged(0x88, 0xa8, 0, 7, 0x81, 0, 0, 9), tagged(0x81, 0, 0, 10))
	eventually(t, func() error {
		for _, name := range []string{"lan.7", "lan.8", "lan.10"} {
			if link := d.link(name); link.Rx != 1 {
				return fmt.Errorf("got %+v, want one frame", link)
			}
		}
		return nil
	})
}

func TestHostInterfacesFollowTheirDevices(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.routeByPacketSockets("", "--workers", "2")
	for _, set := range []func(bool) error{n.setServerLink, func(up bool) error { return n.Router.SetLink("eth2", up) }} {
		must(t, set(false))
		d.awaitLink("wan", "no-carrier", "")
		must(t, set(true))
		d.awaitLink("wan", "up", "")
		must(t, n.setServerLink(false), n.setServerLink(true))
		n.wantTraffic()
	}
	must(t, n.Router.LinkDel(n.device(n.Router, "eth2")))
	d.awaitLink("wan", "no-carrier", "no Linux device")
	must(t, n.PlugServer())
	d.awaitLink("wan", "up", "AF_PACKET")
	n.wantTraffic()
	d.stop()
	if n.ingressFilters("eth1")+n.ingressFilters("eth2") != 0 {
		t.Error("devices that Linux has no use for have not been given back")
	}
}

func TestLinuxNeverForwardsBesideAHostInterface(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip")
	n := newNetwork(t, 1)
	must(t, n.Router.Forward())
	n.ip(n.Router, "address add 10.0.0.1/32 dev lo", "address add 198.18.0.1/32 dev lo", "route add 10.0.0.0/24 dev eth1", "route add 198.18.0.0/24 dev eth2")
	receiver, err := n.Server.ListenUDP(patiently(t), lab.Server4+":7")
	must(t, err)
	defer receiver.Close()
	frame := packets.Between(lab.Client4+":7", lab.Server4+":7").ToMAC(n.device(n.Router, "eth1").Attrs().HardwareAddr.String())
	send := func(text string) { n.sendRaw(n.Client, "eth0", frame.UDP([]byte(text))) }
	wantNext := func(text string) {
		t.Helper()
		send(text)
		space := make([]byte, 100)
		must(t, receiver.SetReadDeadline(time.Now().Add(30*time.Second)))
		if length, _, err := receiver.ReadFrom(space); err != nil || string(space[:length]) != text {
			t.Fatalf("the server has got %q (%v), want %q", space[:length], err, text)
		}
	}
	router := launch{host: n.Router}
	wantNext("through Linux")

	d := n.routeByPacketSockets("firewall default forward deny\n")
	send("past the firewall")
	router.weft(t, "detach", "eth1").fails("a daemon is using")
	router.weft(t, "run", file(t, "second.conf", throughPacketSockets()), "--socket", openDir(t)+"/second.sock").fails("a daemon is using")
	d.kill()
	send("after a kill")
	router.weft(t, "run", file(t, "bad.conf", throughPacketSockets()+"create host-interface name eth9\n"), "--socket", openDir(t)+"/bad.sock").fails("eth9")
	send("after a start that failed")

	d = n.routeByPacketSockets("")
	wantNext("through weft")
	d.stop()
	send("after a stop")
	router.weft(t, "detach", "eth1").succeeds()
	router.weft(t, "detach", "eth2").succeeds()
	wantNext("through Linux again")
}

func TestHostInterfacesThatAreRefused(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip")
	n := newNetwork(t, 1)
	n.ip(n.Router, "link add name spare0 type veth peer name spare1", "address add 192.0.2.1/24 dev eth1", "link add br0 type bridge", "link set eth2 master br0")
	d := launch{host: n.Router}.start(t, "")
	for device, want := range map[string]string{"eth1": "address 192.0.2.1", "eth2": "port of br0", "lo": "not an Ethernet", "eth9": "no Linux device"} {
		d.ctl("create host-interface name " + device).fails(want)
	}
	d.script("create host-interface name spare0", "create host-interface name eth1").fails("192.0.2.1")
	if n.ingressFilters("spare0") != 0 || n.device(n.Router, "spare0").Attrs().Flags&net.FlagUp != 0 {
		t.Error("a change that failed has left its mark on a device")
	}
	d.ctl("create host-interface name spare0").succeeds()
	wantText(t, d.ctl("show config").succeeds(), "create host-interface name spare0\n")
	d.awaitLink("host-spare0", "down", "AF_PACKET")
	d.ctl("create interface af_xdp host-if spare0 name other").fails("already used")
	d.ctl("delete host-interface name spare1").fails("no host interface")
	d.ctl("delete host-interface name spare0").succeeds()
	if n.ingressFilters("spare0") != 0 || n.device(n.Router, "spare0").Attrs().Flags&net.FlagUp != 0 {
		t.Error("a device has not been given back as it was")
	}
}

func TestAPairedHostInterfaceStaysClosedAfterAStop(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	const config = "create host-interface name eth1 as lan\ncreate host-interface name eth2 as wan\nset interface state lan up\nlcp create lan host-if lan0\n"
	d := launch{host: n.Router}.start(t, config)
	must(t, n.Router.SetLink("lan0", true), n.Router.AddAddress("lan0", "10.0.0.1/24"))
	eventually(t, func() error { return lab.Transfer(patiently(t), n.Client, n.Router, "10.0.0.1:0", 1_000_000) })
	d.stop()
	if paired, other := n.ingressFilters("eth1"), n.ingressFilters("eth2"); paired != 1 || other != 1 { // Linux would answer at 10.0.0.1 on either
		t.Errorf("the paired device has %d filters and the other %d, want 1 each", paired, other)
	}
	launch{host: n.Router}.start(t, config).script("lcp delete lan", "delete interface lan").succeeds()
	if n.ingressFilters("eth1") != 0 {
		t.Error("a deleted interface has left its filter")
	}
}
