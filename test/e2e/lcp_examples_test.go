package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
)

func exampleFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs("../../examples/" + name)
	must(t, err)
	return path
}

// bird returns the command that talks to it.
func (n network) bird(host *lab.Host, config string) (birdc string) {
	n.t.Helper()
	socket := filepath.Join(openDir(n.t), "bird.ctl")
	n.keep(host, "bird", "-f", "-c", file(n.t, "bird.conf", config), "-s", socket)
	return "birdc -s " + socket + " "
}

const upstreamBIRD = `router id %[1]s.2;
protocol device {}
protocol kernel { ipv4 { export where source = RTS_BGP; }; }
protocol static steady { ipv4; route 192.0.2.0/24 unreachable; }
protocol static moving { ipv4; route 203.0.113.0/24 unreachable; }
protocol bgp { local as %[2]d; neighbor %[1]s.1 as 64512; connect delay time 1; ipv4 { import all; export all; }; }
`

const coreBIRD = `router id 10.255.0.2;
protocol device {}
protocol kernel { ipv4 { export all; }; }
protocol ospf v2 { ipv4; area 0 { interface "eth0" { type ptp; hello 1; dead 10; }; interface "lo" { stub; }; }; }
protocol bgp { local 10.255.0.2 as 64512; neighbor 10.255.0.1 as 64512; connect delay time 1; connect retry time 2; ipv4 { import all; export none; }; }
`

// answerAs has a host answer each datagram for an address with its name.
func (n network) answerAs(host *lab.Host, address, name string) {
	conn := n.udpPort(host, address)
	go func() {
		for {
			_, from, err := conn.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = conn.WriteTo([]byte(name), from) // the asker notices
		}
	}()
}

// askName fails if the one question or its answer is lost.
func askName(conn net.Conn, wait time.Duration, want string) error {
	answer := make([]byte, 16)
	_, errWrite := conn.Write([]byte("?"))
	errDeadline := conn.SetReadDeadline(time.Now().Add(wait))
	length, err := conn.Read(answer)
	if err = errors.Join(errWrite, errDeadline, err); err == nil && string(answer[:length]) != want {
		err = fmt.Errorf("%s has answered, and not %s", answer[:length], want)
	}
	return err
}

func (n network) awaitName(from *lab.Host, address, want string) (conn net.Conn) {
	n.t.Helper()
	eventually(n.t, func() (err error) {
		if conn, err = from.Dial(patiently(n.t), "udp", address); err != nil {
			return err
		}
		if err = askName(conn, time.Second, want); err != nil {
			_ = conn.Close()
		}
		return err
	})
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestBGPEdgeExample(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "bird", "birdc", "ip", "ss")
	n, second := newNetwork(t, 1), newHost(t)
	must(t, n.Router.Plug("eth3", second, 1, netip.MustParsePrefix("198.19.0.2/24")))
	d := launch{host: n.Router}.start(t, string(read(t, exampleFile(t, "bgp-edge/weft.conf"))))
	n.run(n.Router, "ip", "-batch", exampleFile(t, "bgp-edge/addresses.ip"))
	n.ipBatch(n.Client, "route del default", "address add 10.255.0.2/32 dev lo")
	upstream := func(host *lab.Host, name, network string, as int) string {
		n.ipBatch(host, "route del default", "address add 192.0.2.1/32 dev lo", "address add 203.0.113.1/32 dev lo")
		n.answerAs(host, "192.0.2.1:7", name)
		n.answerAs(host, "203.0.113.1:7", name)
		return n.bird(host, fmt.Sprintf(upstreamBIRD, network, as))
	}
	first := upstream(n.Server, "first", "198.18.0", 64513)
	upstream(second, "second", "198.19.0", 64514)
	core, edge := n.bird(n.Client, coreBIRD), n.bird(n.Router, string(read(t, exampleFile(t, "bgp-edge/bird.conf"))))

	n.awaitOutput(n.Client, core+"show ospf neighbors", "Full")
	n.awaitOutput(n.Client, core+"show protocols", "Established")
	n.awaitOutput(n.Router, edge+"show protocols upstream2", "Established")
	d.await("show config learned", "10.255.0.2/32 via 10.0.0.2 core", "10.0.0.0/8 via drop", "203.0.113.0/24 via 198.18.0.2 first")
	n.awaitName(n.Client, "203.0.113.1:7", "first")
	steady := n.awaitName(n.Client, "192.0.2.1:7", "first")
	sessions := func() string { // a new one would have another port
		return strings.Join(regexp.MustCompile(`[\d.]+:\d+`).FindAllString(n.run(n.Router, "ss", "-Htn", "state", "established"), -1), " ")
	}
	before := sessions()

	finish := keepUp(t, func(int) error { return askName(steady, patience, "first") })
	for range 3 {
		n.awaitOutput(n.Server, first+"disable moving", "disabled")
		n.awaitName(n.Client, "203.0.113.1:7", "second")
		n.awaitOutput(n.Server, first+"enable moving", "enabled")
		n.awaitName(n.Client, "203.0.113.1:7", "first")
	}
	if finish() == 0 {
		t.Error("there was no traffic on the other route")
	}

	launch{host: n.Router}.takeOver(d, "").await("show ip fib", "203.0.113.0/24", "10.255.0.2/32")
	must(t, askName(steady, patience, "first"))
	n.awaitOutput(n.Client, core+"show ospf neighbors", "Full")
	if now := sessions(); strings.Count(now, ":179") != 3 || now != before {
		t.Errorf("the sessions were %s, and are %s", before, now)
	}
}

func TestHomeGatewayExample(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "dnsmasq", "udhcpc", "ip")
	n, state := newNetwork(t, 1), openDir(t)
	d := launch{host: n.Router}.start(t, string(read(t, exampleFile(t, "home-gateway/weft.conf"))), "--workers", "2")
	provide := func(address string) (stop func()) {
		return n.keep(n.Server, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--dhcp-authoritative", "--leasefile-ro",
			"--dhcp-range="+address+","+address)
	}
	stop := provide("198.18.0.50")
	n.keep(n.Router, exampleFile(t, "home-gateway/start.sh"), state)
	n.ipBatch(n.Server, "route del default")
	n.ipBatch(n.Client, "address flush dev eth0 scope global", "route flush exact 0.0.0.0/0", "route del ::/0")
	n.awaitOutput(n.Router, "ip address show lan0", "10.0.0.1/24")
	n.run(n.Client, "udhcpc", "--foreground", "--quit", "--timeout", "1", "--retries", "50", "--interface", "eth0", "--script", exampleFile(t, "home-gateway/lease.sh"))
	n.awaitOutput(n.Client, "ip address show eth0", "inet 10.0.0.1", "inet6 2001:db8:1:")
	n.ipBatch(n.Client, "address add 10.0.0.5/32 dev eth0")

	server := n.udpPort(n.Server, ":7")
	wantSeenAs := func(address string) {
		t.Helper()
		d.await("show nat44 addresses", address)
		if _, seenAs := n.deliverUDP(n.Client, lab.Server4+":7", server, len(address)); !strings.HasPrefix(seenAs.String(), address+":") {
			t.Errorf("the client is seen as %v, want %s", seenAs, address)
		}
		n.wantTransfer(n.Client, n.Server, lab.Server4+":0")
		n.wantTransfer(n.Router, n.Server, lab.Server4+":0")
	}
	wantSeenAs("198.18.0.50")

	stop()
	provide("198.18.0.160")
	pid, err := strconv.Atoi(strings.TrimSpace(string(read(t, state+"/udhcpc.pid"))))
	must(t, err, syscall.Kill(pid, syscall.SIGUSR2))
	d.await("show interface address", "!198.18.0.50")
	must(t, syscall.Kill(pid, syscall.SIGUSR1))
	wantSeenAs("198.18.0.160")

	listener, err := n.Client.Listen(patiently(t), "10.0.0.5:22")
	must(t, err)
	defer listener.Close()
	go lab.Echo(listener)
	conn, err := n.Server.Dial(patiently(t), "tcp", "198.18.0.160:2222")
	must(t, err)
	defer conn.Close()
	must(t, lab.Bounce(patiently(t), conn, 1000))
}
