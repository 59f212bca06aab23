package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"weft/test/lab"
	"weft/test/needs"
)

// outbound is a stateful firewall, which must let replies and ICMP errors back in.
const outbound = "firewall add permit from lan to wan name outbound\n"

// ping waits for replies rather than counting on them by a time.
func (n network) ping(from *lab.Host, args ...string) string {
	n.t.Helper()
	return n.run(from, "ping", append([]string{"-n", "-c", "2", "-i", "0.05", "-w", "50"}, args...)...)
}

func TestPingThroughTheRouterAndOfIt(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ping")
	n := newNetwork(t, 1)
	n.route("")
	for _, v := range versions() {
		wantText(t, n.ping(n.Client, v.server), "from "+v.server, "ttl=63")
		wantText(t, n.ping(n.Server, v.client), "from "+v.client, "ttl=63")
		wantText(t, n.ping(n.Client, v.lan), "from "+v.lan, "ttl=64")
		wantText(t, n.ping(n.Client, v.wan), "from "+v.wan, "ttl=64")
		wantText(t, n.ping(n.Client, "-s", "4000", v.server), "4008 bytes from "+v.server) // in fragments
	}
}

// traceroute runs the program once for each hop. If an answer comes within microseconds of an error,
// its socket can be left with an error pending, and it then spins and never reads the answer.
func (n network) traceroute(method, address string) (hops []string) {
	n.t.Helper()
	for len(hops) < 3 && !slices.Contains(hops, address) {
		ttl := fmt.Sprint(len(hops) + 1)
		out := n.run(n.Client, "traceroute", "-n", "-q", "1", "-f", ttl, "-m", ttl, "-w", "15,0,0", method, address)
		_, line, _ := strings.Cut(out, "\n")
		hops = append(hops, strings.Fields(line)[1])
	}
	return hops
}

func TestTraceroute(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "traceroute")
	n := newNetwork(t, 2)
	n.route(outbound, "--workers", "2")
	for _, v := range versions() {
		for _, method := range []string{"--udp", "--icmp", "--tcp"} {
			if hops := n.traceroute(method, v.server); !slices.Equal(hops, []string{v.lan, v.server}) {
				t.Errorf("%s %s has found %v", v.name, method, hops)
			}
		}
	}
}

func (n network) wantPathMTU(host *lab.Host, address string, mtu int) {
	n.t.Helper()
	routes, err := host.RouteGet(net.ParseIP(address))
	must(n.t, err)
	if routes[0].MTU != mtu {
		n.t.Errorf("the MTU learned for %s is %d, want %d", address, routes[0].MTU, mtu)
	}
}

func TestPathMTUDiscovery(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.route(outbound + "set interface mtu 1300 wan\n")
	for _, v := range versions() {
		// Both hosts offer segments for an MTU of 1500, so only the router's error can get this through.
		must(t, lab.Transfer(patiently(t), n.Client, n.Server, v.serverPort(0), 1e6))
		n.wantPathMTU(n.Client, v.server, 1300)
	}
}

func TestRouterFragmentsWhatItMay(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ping")
	n := newNetwork(t, 1)
	d := n.route("set interface mtu 576 wan\n")
	wantText(t, n.ping(n.Client, "-M", "dont", "-s", "1400", lab.Server4), "1408 bytes from")
	if sent := d.link("wan").Tx; sent < 2*3 {
		t.Errorf("two requests left as %d frames, want three fragments each", sent)
	}
}

func TestPingCommand(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	d := n.route(outbound+"firewall default local deny\n", "--workers", "2")
	type row struct{ Result, From string }
	for _, v := range versions() {
		for _, target := range []string{v.client, v.server} {
			rows := show[row](d, "ping "+target+" repeat 3 interval-ms 1")
			if len(rows) != 3 || !slices.Contains(rows, row{"reply", target}) {
				t.Errorf("ping %s: %+v", target, rows)
			}
		}
	}
	wantText(t, d.ctl("ping", lab.Server4, "repeat", "2", "interval-ms", "1").succeeds(), "reply from "+lab.Server4, "2 sent")
	d.ctl("ping 203.0.113.1").fails("no route")
	wantText(t, d.ctl("ping 198.18.0.99 repeat 1").fails("did not answer"), "1 sent, 0 answered")
}

func TestTrace(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	d := n.route(outbound)
	n.wantTraffic() // so that the neighbours are known
	d.ctl("trace add 50").succeeds()
	_, err := lab.Ping(patiently(t), n.Client, lab.Server4)
	must(t, err)
	wantText(t, d.ctl("show trace").succeeds(), "from lan", lab.Client4+" > "+lab.Server4+" ttl 64", "ttl 64 -> 63", "EchoRequest", "outbound")

	type packet struct{ Steps []struct{ Node string } }
	var ways []string
	for _, p := range show[packet](d, "show trace") {
		ways = append(ways, fmt.Sprint(p.Steps[0].Node, " to ", p.Steps[len(p.Steps)-1].Node))
	}
	wantText(t, strings.Join(ways, "\n"), "af_xdp-input to wan-tx", "af_xdp-input to lan-tx")

	d.ctl("clear trace").succeeds()
	if left := show[packet](d, "show trace"); len(left) != 0 {
		t.Errorf("%d packets are left in a cleared trace", len(left))
	}
}
