package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

// overlay addresses the tunnel t, whose other end is the second host of each network.
const overlay = `set interface ip address t 192.168.0.1/24
set interface ip address t 2001:db8:8::1/64
set interface state t up
`

func overlayHosts() []string { return []string{"192.168.0.2", "2001:db8:8::2"} }

func (n network) newHost() *lab.Host {
	n.t.Helper()
	host, err := lab.NewHost()
	must(n.t, err)
	n.t.Cleanup(func() { must(n.t, host.Close()) })
	return host
}

func (n network) ip(host *lab.Host, commands ...string) {
	n.t.Helper()
	for _, command := range commands {
		n.run(host, "ip", strings.Fields(command)...)
	}
}

// kernelVXLAN gives a host the other end of t, with Linux's defaults and offloads.
func (n network) kernelVXLAN(host *lab.Host, options string) {
	n.t.Helper()
	n.ip(host, "link add vx type vxlan id 42 dstport 4789 dev eth0 "+options, "link set vx up",
		"address add 192.168.0.2/24 dev vx", "address add 2001:db8:8::2/64 dev vx nodad",
		"route add 10.0.0.0/24 via 192.168.0.1", "route add 2001:db8:1::/64 via 2001:db8:8::1")
}

// wantTunnelTraffic pings from the client, and sends full-sized TCP segments both ways.
func (n network) wantTunnelTraffic(far *lab.Host, addresses []string) {
	n.t.Helper()
	for i, v := range versions() {
		wantText(n.t, n.ping(n.Client, addresses[i]), "from "+addresses[i])
		must(n.t, lab.Transfer(patiently(n.t), n.Client, far, endpoint(addresses[i], 0), 3_000_000))
		must(n.t, lab.Transfer(patiently(n.t), far, n.Client, endpoint(v.client, 0), 3_000_000))
	}
}

func wantNoBadChecksum(d *daemon) {
	d.t.Helper()
	if errors := d.ctl("show errors").succeeds(); strings.Contains(errors, "checksum") {
		d.t.Error(errors)
	}
}

func TestVXLANAgainstTheKernel(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip", "ping")
	four, six := versions()[0], versions()[1]
	for name, c := range map[string]struct {
		version
		ours, theirs, policy string
	}{
		"IPv4":                   {version: four, theirs: "udpcsum"},
		"IPv4 without checksums": {version: four, theirs: "noudpcsum"},
		"IPv6":                   {version: six},
		"IPv6 without checksums": {version: six, ours: "zero-checksum", theirs: "udp6zerocsumtx udp6zerocsumrx"},
		"a firewall":             {version: four, policy: "firewall add permit\nfirewall add permit to local proto udp dport 4789\n"},
		"outer fragments":        {version: six, policy: "set interface mtu 1500 t\n"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNetwork(t, 2)
			d := n.route(fmt.Sprintln("create vxlan tunnel src", c.wan, "dst", c.server, "vni 42 name t", c.ours)+overlay+c.policy, "--workers", "2")
			n.kernelVXLAN(n.Server, fmt.Sprint("local ", c.server, " remote ", c.wan, " ", c.theirs))
			if name == "outer fragments" {
				n.ip(n.Server, "link set vx mtu 1430")
				wantText(t, n.ping(n.Client, "-s", "1472", "192.168.0.2"), "1480 bytes from")
			}
			n.wantTunnelTraffic(n.Server, overlayHosts())
			wantNoBadChecksum(d)
		})
	}
}

// The client is on the overlay itself, and sends frames that fit only in outer fragments.
func TestVXLANSwitchesToTheKernel(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip", "ping")
	for i, joint := range []string{"set interface l2 xconnect lan t", "create bridge-domain 1\nset interface l2 bridge lan 1\nset interface l2 bridge t 1"} {
		v := versions()[i]
		t.Run(v.name, func(t *testing.T) {
			n := newNetwork(t, 1)
			n.route(fmt.Sprintln("create vxlan tunnel src", v.wan, "dst", v.server, "vni 42 name t") + "set interface state t up\n" +
				"set interface ip address del lan 10.0.0.1/24\nset interface ip address del lan 2001:db8:1::1/64\n" + joint)
			n.ip(n.Server, fmt.Sprint("link add vx mtu 1500 type vxlan id 42 dstport 4789 local ", v.server, " remote ", v.wan), "link set vx up",
				"address add 10.0.0.3/24 dev vx", "address add 2001:db8:1::3/64 dev vx nodad")
			wantText(t, n.ping(n.Client, "-M", "do", "-s", "1472", "10.0.0.3"), "1480 bytes from")
			n.wantTunnelTraffic(n.Server, []string{"10.0.0.3", "2001:db8:1::3"})
		})
	}
}

// The server routes the outer packets on, by a narrower link.
func TestVXLANLearnsThePathMTUFromLinux(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip", "ping")
	for i, v := range versions() {
		t.Run(v.name, func(t *testing.T) {
			n := newNetwork(t, 1)
			far, end := n.newHost(), netip.MustParsePrefix([]string{"203.0.113.2/24", "2001:db8:9::2/64"}[i])
			near := netip.PrefixFrom(end.Addr().Prev(), end.Bits())
			must(t, n.Server.Plug("eth1", far, 1, end), n.Server.AddAddress("eth1", near.String()), n.Server.Forward(),
				n.Server.Do(func() error { return os.WriteFile("/proc/sys/net/ipv6/conf/all/forwarding", []byte("1"), 0) }))
			n.ip(n.Server, "link set eth1 mtu 1400")
			n.kernelVXLAN(far, fmt.Sprint("local ", end.Addr(), " remote ", v.wan))
			d := n.route(fmt.Sprintf("create vxlan tunnel src %s dst %v vni 42 name t\nip route add %v via %s wan\n", v.wan, end.Addr(), end.Masked(), v.server) + overlay)
			for _, address := range overlayHosts() {
				must(t, lab.Transfer(patiently(t), n.Client, far, endpoint(address, 0), 500_000))
				n.wantPathMTU(n.Client, address, 1400-[]int{50, 70}[i])
			}
			wantText(t, d.ctl("show tunnels").succeeds(), "1400")
		})
	}
}

func TestGREBetweenTwoRouters(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ping")
	for i, v := range versions() {
		t.Run(v.name, func(t *testing.T) {
			n := newNetwork(t, 1)
			second, far := n.newHost(), n.newHost()
			must(t, n.Router.Plug("eth3", second, 1), second.Plug("eth1", far, 1, netip.MustParsePrefix("172.16.0.2/24"), netip.MustParsePrefix("2001:db8:7::2/64")))
			ends := [][2]string{{"203.0.113.1", "203.0.113.2"}, {"2001:db8:9::1", "2001:db8:9::2"}}[i]
			side := func(device string, own int, routes ...string) string {
				return fmt.Sprintf("create interface af_xdp host-if %s name core\nset interface state core up\nset interface ip address core %s/%d\n"+
					"create gre tunnel src %[2]s dst %[4]s key 7\nset interface state gre0 up\nip route add %s via gre0\nip route add %s via gre0\n",
					device, ends[own], []int{24, 64}[i], ends[1-own], routes[0], routes[1])
			}
			n.route(side("eth3", 0, "172.16.0.0/24", "2001:db8:7::/64")).awaitLink("gre0", "up", "")
			launch{host: second}.start(t, side("eth0", 1, "10.0.0.0/24", "2001:db8:1::/64")+"create interface af_xdp host-if eth1 name lan\nset interface state lan up\n"+
				"set interface ip address lan 172.16.0.1/24\nset interface ip address lan 2001:db8:7::1/64\n").awaitLink("gre0", "up", "")
			n.wantTunnelTraffic(far, []string{"172.16.0.2", "2001:db8:7::2"})
		})
	}
}

func TestTsharkDecodesReplayedTunnels(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	config, want := lab.Routing, ""
	var frames [][]byte
	for i, kind := range []string{"gre tunnel %s", "gre tunnel %s key 7", "vxlan tunnel %s vni 42"} {
		for j, v := range versions() {
			n, outer := fmt.Sprint(10+2*i+j), []string{"eth:ethertype:ip:", "eth:ethertype:ipv6:"}[j]+[]string{"gre:", "gre:", "udp:vxlan:eth:ethertype:"}[i]
			config += "create " + fmt.Sprintf(kind, "src "+v.wan+" dst "+v.server) + strings.ReplaceAll(
				" name tN\nset interface state tN up\nip route add 172.16.0.N via tN\nip route add 2001:db8:7::N via tN\n", "N", n)
			frames = append(frames, packets.Between(lab.Client4+":50000", "172.16.0."+n+":50001").Sized(201),
				packets.Between(endpoint(lab.Client6, 50000), endpoint("2001:db8:7::"+n, 50001)).Sized(200))
			want += outer + "ip:udp:data\t\n" + outer + "ipv6:udp:data\t\n"
		}
	}
	out := filepath.Join(openDir(t), "wan.pcap")
	must(t, os.Chmod(filepath.Dir(out), 0o777))
	weft(t, "replay", file(t, "weft.conf", config), "--in", "lan="+file(t, "lan.pcap", packets.Capture(packets.Spaced(frames...)...)), "--out", "wan="+out).succeeds()
	got, err := exec.CommandContext(patiently(t), "tshark", "-n", "-r", out, "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE",
		"-T", "fields", "-e", "frame.protocols", "-e", "_ws.expert.message").Output()
	must(t, err)
	if !slices.Equal(slices.Sorted(strings.Lines(string(got))), slices.Sorted(strings.Lines(want))) {
		t.Errorf("tshark says\n%swant\n%s", got, want)
	}
}
