package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

const pairs = `create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth2 name wan
set interface state lan up
set interface state wan up
lcp create lan host-if lan0
lcp create wan host-if wan0
`

// ipBatch runs lines of `ip` on a host.
func (n network) ipBatch(host *lab.Host, lines ...string) {
	n.t.Helper()
	needs.Programs(n.t, "ip")
	n.run(host, "ip", "-batch", file(n.t, "batch", strings.Join(lines, "\n")+"\n"))
}

func (n network) sysctl(host *lab.Host, name, value string) {
	n.t.Helper()
	must(n.t, host.Do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }))
}

// pair is like [network.route], but the addresses are Linux's.
func (n network) pair(more string, flags ...string) *daemon {
	n.t.Helper()
	d := launch{host: n.Router}.start(n.t, pairs+more, flags...)
	for _, v := range versions() {
		bits := map[string]string{"IPv4": "/24", "IPv6": "/64"}[v.name]
		must(n.t, n.Router.AddAddress("lan0", v.lan+bits), n.Router.AddAddress("wan0", v.wan+bits))
	}
	d.await("show interface address", "2001:db8:2::1/64")
	d.awaitLink("lan", "up", "")
	d.awaitLink("wan", "up", "")
	return d
}

// await waits for a command to print all the parts, or not to print those that start with "!".
func (d *daemon) await(command string, parts ...string) {
	d.t.Helper()
	eventually(d.t, func() error { return hasAll(d.ctl(command).succeeds(), parts...) })
}

func (n network) awaitOutput(host *lab.Host, command string, parts ...string) {
	n.t.Helper()
	words := strings.Fields(command)
	eventually(n.t, func() error {
		out, _ := host.Run(patiently(n.t), words[0], words[1:]...) // the output tells
		return hasAll(out, parts...)
	})
}

func hasAll(text string, parts ...string) error {
	for _, part := range parts {
		if wanted, absent := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == absent {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}

func (n network) wantTransfer(from, to *lab.Host, address string) {
	n.t.Helper()
	eventually(n.t, func() error { return lab.Transfer(patiently(n.t), from, to, address, 200_000) })
}

// deliverUDP sends datagrams to a listener until it has one.
func (n network) deliverUDP(from *lab.Host, address string, listener net.PacketConn, size int) (sender net.Conn, seenAs net.Addr) {
	n.t.Helper()
	sender, err := from.Dial(patiently(n.t), "udp", address)
	must(n.t, err)
	n.t.Cleanup(func() { _ = sender.Close() })
	eventually(n.t, func() error {
		_, err := sender.Write(make([]byte, size))
		must(n.t, listener.SetReadDeadline(time.Now().Add(time.Second)))
		got, peer, errRead := listener.ReadFrom(make([]byte, 9000))
		if seenAs = peer; got != size {
			return errors.Join(fmt.Errorf("%d bytes came to %s", got, address), err, errRead)
		}
		return nil
	})
	return sender, seenAs
}

func (n network) udpPort(host *lab.Host, address string) net.PacketConn {
	n.t.Helper()
	conn, err := host.ListenUDP(patiently(n.t), address)
	must(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (n network) send(from *lab.Host, address string) {
	n.t.Helper()
	conn, err := from.Dial(patiently(n.t), "udp", address)
	must(n.t, err)
	_, err = conn.Write([]byte("forbidden"))
	must(n.t, err, conn.Close())
}

func TestLinuxIsReachedThroughTheFirewall(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ping")
	n := newNetwork(t, 2)
	d := n.pair(outbound+"firewall add deny to local proto udp dport 9 name discard\nfirewall add permit from lan to local\n", "--workers", "2")
	n.ipBatch(n.Router, "address add 10.255.0.1/32 dev lo")
	n.wantTraffic()
	for _, v := range versions() {
		n.wantTransfer(n.Client, n.Router, endpoint(v.lan, 0))
		n.wantTransfer(n.Client, n.Router, endpoint(v.wan, 0))
		n.wantTransfer(n.Router, n.Server, v.serverPort(0)) // no rule admits the replies
		wantText(t, n.ping(n.Router, "-s", "4000", v.server), "4008 bytes from")
		wantText(t, n.ping(n.Client, v.lan), "ttl=64")
		wantText(t, d.ctl("ping "+v.server+" repeat 1").succeeds(), "1 answered")

		server := n.udpPort(n.Server, v.serverPort(53))
		asker, seenAs := n.deliverUDP(n.Router, v.serverPort(53), server, 4000)
		_, err := server.WriteTo([]byte("answer"), seenAs)
		must(t, err, asker.SetReadDeadline(time.Now().Add(patience)))
		_, err = asker.Read(make([]byte, 10))
		must(t, err)
	}
	n.wantTransfer(n.Client, n.Router, "10.255.0.1:0")

	open, closed := n.udpPort(n.Router, ":7"), n.udpPort(n.Router, ":9")
	for _, address := range []string{"10.0.0.1", "10.0.0.255", "255.255.255.255", "[2001:db8:1::1]"} {
		n.send(n.Client, address+":9")
		n.deliverUDP(n.Client, address+":7", open, len(address))
	}
	n.send(n.Server, "198.18.0.1:9")
	eventually(t, func() error {
		rules := show[struct {
			Name    string
			Packets int
		}](d, "show firewall")
		if rules[1].Packets != 5 {
			return fmt.Errorf("got %+v", rules)
		}
		return nil
	})
	must(t, closed.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if _, from, err := closed.ReadFrom(nil); err == nil {
		t.Errorf("%v has got past the firewall", from)
	}
}

func TestLinuxIsNoWayRoundTheFirewall(t *testing.T) {
	t.Parallel()
	n, beside := newNetwork(t, 1), newHost(t)
	d := n.pair(outbound)
	must(t, n.Router.Forward(), n.Router.Plug("side", beside, 1))
	n.ipBatch(n.Router, "address add 10.9.0.1/24 dev side")
	n.ipBatch(beside, "address add 10.9.0.2/24 dev eth0", "route add default via 10.9.0.1")
	inside := n.udpPort(n.Client, ":7")
	n.send(n.Server, lab.Client4+":7")
	n.send(beside, lab.Client4+":7")
	d.await("show errors", "denied", "Linux may not forward")
	must(t, inside.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if _, from, err := inside.ReadFrom(nil); err == nil {
		t.Errorf("%v has got past the firewall", from)
	}
	n.deliverUDP(n.Router, lab.Client4+":7", inside, 1)

	// What looks like a DHCP reply passes no rule, and must get no further than Linux.
	client, reply := n.udpPort(beside, ":68"), make([]byte, 300)
	copy(reply[28:], packets.MAC(d.link("wan").MAC))
	_, err := n.udpPort(n.Server, ":67").WriteTo(reply, &net.UDPAddr{IP: net.ParseIP("10.9.0.2"), Port: 68})
	must(t, err, client.SetReadDeadline(time.Now().Add(500*time.Millisecond)))
	if _, from, err := client.ReadFrom(nil); err == nil {
		t.Errorf("%v has got past the firewall", from)
	}
}

// rawSocket sends and receives LLDP on a device.
func rawSocket(t *testing.T, host *lab.Host, device string) (f *os.File) {
	t.Helper()
	must(t, host.Do(func() error {
		link, errLink := net.InterfaceByName(device)
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err := errors.Join(errLink, err); err != nil {
			return err
		}
		f = os.NewFile(uintptr(fd), device)
		return unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: link.Index, Protocol: 0xcc88})
	}))
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestFramesThatAreNotIPPassUnchanged(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.pair(outbound)
	needs.Programs(t, "ip")
	n.awaitOutput(n.Router, "ip link show lan0", "state UP")
	ends := []*os.File{rawSocket(t, n.Client, "eth0"), rawSocket(t, n.Router, "lan0")}
	frame := slices.Concat(packets.MAC("01:80:c2:00:00:0e"), packets.MAC("02:00:00:00:00:77"), []byte{0x88, 0xcc}, packets.Pattern(80))
	for i, from := range ends {
		got := make([]byte, 2000)
		_, err := from.Write(frame)
		must(t, err, ends[1-i].SetReadDeadline(time.Now().Add(patience)))
		if length, err := ends[1-i].Read(got); err != nil || !bytes.Equal(got[:length], frame) {
			t.Errorf("%s sent % x: %v", from.Name(), got[:length], err)
		}
	}
}

func TestLinksAndNeighborsFollowLinux(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.pair("")
	config, history := d.ctl("show config").succeeds(), d.ctl("config history").succeeds()
	n.ipBatch(n.Router, "link set wan0 mtu 1400 address 02:00:00:00:00:99", "neighbor add 198.18.0.7 dev wan0 lladdr 02:00:00:00:00:07")
	d.await("show interface wan", "1400", "02:00:00:00:00:99")
	d.await("show ip neighbors", "02:00:00:00:00:07")
	n.wantTraffic()
	if now := d.ctl("show config").succeeds() + d.ctl("config history").succeeds(); now != config+history {
		t.Errorf("what was learned shows in:\n%s", now)
	}
	d.ctl("set interface mtu 1300 wan").succeeds()
	n.awaitOutput(n.Router, "ip link show wan0", "mtu 1300")
	d.ctl("config rollback").succeeds()
	d.await("show interface address", "198.18.0.1/24")
	n.ipBatch(n.Router, "link set wan0 mtu 9000") // more than the device can carry
	n.awaitOutput(n.Router, "ip link show wan0", "mtu 1500")

	must(t, n.Server.SetLink("eth0", false))
	n.awaitOutput(n.Router, "ip link show wan0", "NO-CARRIER")
	must(t, n.Server.SetLink("eth0", true))
	n.awaitOutput(n.Router, "ip link show wan0", "LOWER_UP")

	n.ipBatch(n.Router, "route add 172.16.0.0/12 via 198.18.0.2")
	d.await("show ip fib", "172.16.0.0/12")
	n.ipBatch(n.Router, "link set wan0 down") // which removes the route without a message
	d.awaitLink("wan", "down", "")
	n.ipBatch(n.Router, "link set wan0 up")
	d.awaitLink("wan", "up", "")
	d.await("show ip fib", "!172.16.0.0/12")

	n.ipBatch(n.Router, "link delete wan0")
	n.awaitOutput(n.Router, "ip link show wan0", "LOWER_UP")
	d.ctl("lcp delete wan").succeeds() // it has no address now
	n.awaitOutput(n.Router, "ip link", "!wan0")
	d.await("show interface address", "!198.18.0.1")
	d.ctl("lcp create wan host-if lan0").fails("already paired with interface lan")
	d.ctl("lcp create wan host-if eth2").fails("is used by interface wan")
	d.ctl("lcp create wan host-if all").fails("cannot name a Linux device")
	d.ctl("lcp create wan host-if lo").fails("is not a tap")
	d.ctl("lcp learned link lan").fails("is for replays")
	d.wantNoLeak()
}

func TestRoutesFollowLinuxAndReplay(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.pair("ip table add 7\ncreate loopback interface name red\nset interface ip table red 7\nset interface state red up\nlcp create red host-if red0\n")
	n.ipBatch(n.Router, "link add name mgmt up type veth peer name mgmt2", "link set dev mgmt2 up", "address add 192.168.9.2/24 dev mgmt",
		"address add 10.0.0.1/24 dev red0 noprefixroute", "address add 10.255.0.1/32 dev lo",
		"route add default via 192.168.9.1", "route add default via 198.18.0.2 metric 50", "route add default via 10.0.0.2 metric 90",
		"route add 172.16.1.0/24 nexthop via 198.18.0.2 weight 3 nexthop via 10.0.0.2 nexthop via 192.168.9.1",
		"nexthop add id 1 via 198.18.0.3 dev wan0", "nexthop add id 2 via 10.0.0.3 dev lan0", "nexthop add id 3 group 1,5/2",
		"route add 172.16.2.0/24 nhid 3", "route add 172.16.3.0/24 via inet6 2001:db8:2::2",
		"route add blackhole 172.16.4.0/24", "route add unreachable 172.16.5.0/24", "route add prohibit 2001:db8:f::/48",
		"route add 172.16.6.0/24 via 10.0.0.9 dev red0 onlink table 7", "route add 172.16.7.0/24 via 198.18.0.2 table 8",
		"route add 2001:db8:e::/48 via fe80::2 dev wan0")
	d.await("show config learned", "0.0.0.0/0 via 198.18.0.2 wan\n", "!0.0.0.0/0 via 10", "192.168.9.0/24 via reject",
		"172.16.1.0/24 via 198.18.0.2 wan weight 3\n", "172.16.1.0/24 via 10.0.0.2 lan\n",
		"172.16.2.0/24 via 198.18.0.3 wan weight 5\n", "172.16.3.0/24 via 2001:db8:2::2 wan",
		"172.16.4.0/24 via drop", "172.16.5.0/24 via reject", "2001:db8:f::/48 via prohibit",
		"172.16.6.0/24 table 7 via 10.0.0.9 red", "!172.16.7.0", "2001:db8:e::/48 via fe80::2 wan", "lcp learned local 10.255.0.1")
	n.ipBatch(n.Server, "address add 172.16.3.1/32 dev eth0")
	n.wantTransfer(n.Client, n.Server, "172.16.3.1:0")

	config, learned := d.ctl("show config").succeeds(), d.ctl("show config learned").succeeds()
	capture := "lan=" + file(t, "in.pcap", packets.Capture(packets.Spaced(
		packets.Between("10.0.0.2:5", "203.0.113.9:7").UDP(nil), packets.Between("10.0.0.2:5", "10.255.0.1:7").UDP(nil))...))
	path := file(t, "weft.conf", config)
	weft(t, "check", path).succeeds()
	weft(t, "replay", path, "--in", capture).fails("lan is paired with Linux", "show config learned")
	for _, args := range [][]string{{path, "--learned", file(t, "learned", learned)}, {file(t, "both", config+learned)}} {
		out := weft(t, append([]string{"replay", "--in", capture, "-e", "show ip fib", "-e", "show runtime"}, args...)...).succeeds()
		wantText(t, out, "172.16.2.0/24", "wan-tx", "lcp-output")
	}

	for question, answer := range map[string]string{"from lan udp 10.0.0.2 203.0.113.9": "198.18.0.2 wan", "from lan udp 10.0.0.2 10.255.0.1": "lcp-output"} {
		wantText(t, d.ctl("explain "+question).succeeds(), answer)
		wantText(t, d.ctl("config explain "+path+" "+question).succeeds(), answer)
		wantText(t, weft(t, "explain", path, "--learned", file(t, "learned", learned), question).succeeds(), answer)
	}

	n.ipBatch(n.Router, "nexthop replace id 1 via 198.18.0.4 dev wan0", "nexthop del id 2", "address del 10.255.0.1/32 dev lo")
	d.await("show config learned", "172.16.2.0/24 via 198.18.0.4 wan", "!10.0.0.3")
	d.await("show ip fib", "!10.255.0.1")
	must(t, n.Server.SetLink("eth0", false))
	d.await("show config learned", "0.0.0.0/0 via 10.0.0.2 lan\n", "!172.16.2.0")
}

func TestPairsOutlastTheDaemon(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.pair("firewall add permit from lan to local stateless\n")
	n.ipBatch(n.Router, "route add 172.16.0.0/12 via 198.18.0.2", "link set wan0 mtu 1400")
	listener, err := n.Router.Listen(patiently(t), "10.0.0.1:22")
	must(t, err)
	defer listener.Close()
	go lab.Echo(listener)
	conn, err := n.Client.Dial(patiently(t), "tcp", "10.0.0.1:22")
	must(t, err)
	defer conn.Close()
	config := d.ctl("show config").succeeds()
	wantAsBefore := func(d *daemon) {
		t.Helper()
		wantText(t, d.ctl("show ip fib").succeeds()+d.ctl("show interface wan").succeeds(), "172.16.0.0/12", "1400")
		must(t, lab.Bounce(patiently(t), conn, 100_000))
	}
	carrierChanges := func() string {
		_, counts, _ := strings.Cut(n.run(n.Router, "ip", "-j", "-s", "-s", "link", "show", "lan0"), "carrier_changes")
		return counts
	}
	must(t, lab.Bounce(patiently(t), conn, 100_000))
	before := carrierChanges()
	d = launch{host: n.Router}.takeOver(d, config)
	if wantAsBefore(d); carrierChanges() != before {
		t.Errorf("the takeover changed the carrier: %s, then %s", before, carrierChanges())
	}
	for _, end := range []func(*daemon){(*daemon).kill, (*daemon).stop} {
		end(d)
		n.awaitOutput(n.Router, "ip address show lan0", "NO-CARRIER", "10.0.0.1/24")
		wantText(t, n.run(n.Router, "ip", "link", "show", "eth2"), "xdp") // it stays closed
		d = launch{host: n.Router}.start(t, config)
		wantAsBefore(d)
	}
}

// Two routers are joined by eth2 and eth0, and each has Linux on every kind of interface.
func TestEveryKindOfInterfaceCanBePaired(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.ipBatch(n.Server, "address flush dev eth0")
	const config = `create interface af_xdp host-if %[3]s name wan
set interface state wan up
lcp create wan host-if p1
create sub-interfaces wan 100
set interface state wan.100 up
lcp create wan.100 host-if p2
create gre tunnel src 10.1.0.%[1]d dst 10.1.0.%[2]d name gre
set interface state gre up
lcp create gre host-if p3
create vxlan tunnel src 10.1.0.%[1]d dst 10.1.0.%[2]d vni 5 name vx
create loopback interface name bvi mac 02:00:00:00:01:0%[1]d
set interface mtu 1450 bvi
create bridge-domain 1
set interface l2 bridge vx 1
set interface l2 bridge bvi 1 bvi
set interface state vx up
set interface state bvi up
lcp create bvi host-if p4
firewall add permit to local
`
	for i, host := range []*lab.Host{n.Router, n.Server} {
		launch{host: host}.start(t, fmt.Sprintf(config, 1+i, 2-i, []string{"eth2", "eth0"}[i]))
		for p := 1; p <= 4; p++ {
			n.ipBatch(host, fmt.Sprintf("address add 10.%[1]d.0.%d/24 dev p%[1]d", p, 1+i), fmt.Sprintf("address add 2001:db8:f%[1]d::%d/64 dev p%[1]d nodad", p, 1+i))
		}
	}
	n.awaitOutput(n.Router, "ip link show p3", "mtu 1476", "NOARP")
	for p := 1; p <= 4; p++ {
		n.wantTransfer(n.Router, n.Server, fmt.Sprintf("10.%d.0.2:0", p))
		n.wantTransfer(n.Server, n.Router, fmt.Sprintf("[2001:db8:f%d::1]:0", p))
	}
}
