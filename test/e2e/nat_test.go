package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

const (
	natAddress  = "198.18.0.1"
	masquerade  = "set interface nat44 in lan out wan\nnat44 add interface address wan\n"
	portForward = "nat44 add static mapping tcp local " + lab.Client4 + " 80 external " + natAddress + " 8080\n"
)

// translate starts a NAT on two workers.
func (n network) translate(more string, flags ...string) *daemon {
	n.t.Helper()
	return n.route(masquerade+more, append(flags, "--workers", "2")...)
}

// subscribers gives the client more addresses. With so many, each worker owns some.
func (n network) subscribers() (all []string) {
	n.t.Helper()
	for i := range 25 {
		all = append(all, fmt.Sprint("10.0.0.", 100+i))
		must(n.t, n.Client.AddAddress("eth0", all[i]+"/24"))
	}
	return all
}

func (n network) listen(host *lab.Host, address string) net.Listener {
	n.t.Helper()
	ctx := patiently(n.t)
	listener, err := host.Listen(ctx, address)
	must(n.t, err)
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // which also bounds a wait in Accept
	return listener
}

// connect passes data both ways, and returns where the listener has seen it come from.
func (n network) connect(from *lab.Host, source, address string, listener net.Listener) netip.AddrPort {
	n.t.Helper()
	client, err := from.DialFrom(patiently(n.t), source, address)
	must(n.t, err)
	defer client.Close()
	server, err := listener.Accept()
	must(n.t, err)
	go lab.EchoOne(server)
	must(n.t, lab.Bounce(patiently(n.t), client, 200_000))
	return netip.MustParseAddrPort(server.RemoteAddr().String())
}

func wantTranslated(t *testing.T, seen fmt.Stringer) {
	t.Helper()
	if !strings.HasPrefix(seen.String(), natAddress+":") {
		t.Errorf("the peer has seen %v, want %s", seen, natAddress)
	}
}

func TestAThousandConnectionsThroughTheNAT(t *testing.T) {
	count := 1000
	if testing.Short() {
		count = 100
	}
	n := newNetwork(t, 2)
	d, sources, ctx := n.translate(""), n.subscribers(), patiently(t)
	go lab.Echo(n.listen(n.Server, lab.Server4+":80"))
	conns, errs := make([]net.Conn, count), make([]error, count)
	together := func(do func(i int) error) {
		t.Helper()
		var all sync.WaitGroup
		for i := range count {
			all.Go(func() { errs[i] = do(i) })
		}
		all.Wait()
		must(t, errs...)
	}
	together(func(i int) (err error) {
		if conns[i], err = n.Client.DialFrom(ctx, sources[i%len(sources)], lab.Server4+":80"); err == nil {
			t.Cleanup(func() { _ = conns[i].Close() })
		}
		return err
	})
	together(func(i int) error { return lab.Bounce(ctx, conns[i], 20_000) })

	type row struct {
		NAT    netip.AddrPort
		Worker int
	}
	outside, owned := map[netip.AddrPort]bool{}, [2]int{}
	for _, f := range show[row](d, "show flows nat state established") {
		wantTranslated(t, f.NAT)
		outside[f.NAT] = true
		owned[f.Worker]++
	}
	if len(outside) != count || owned[0] == 0 || owned[1] == 0 {
		t.Errorf("%d connections have %d outside ports, and the workers own %v", count, len(outside), owned)
	}
	together(func(i int) error { return conns[i].Close() })
	eventually(t, func() error {
		if open := show[row](d, "show flows state established"); len(open) > 0 {
			return fmt.Errorf("%d closed connections are still established", len(open))
		}
		return nil
	})
}

func TestLargeDatagramsThroughTheNAT(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	n.translate("")
	server, payload := n.listenUDP(n.Server, lab.Server4), packets.Pattern(8192)
	for _, source := range n.subscribers() {
		client := n.listenUDP(n.Client, source)
		request, sender := exchange(t, client, server, server.LocalAddr(), payload)
		wantTranslated(t, sender)
		if reply, _ := exchange(t, server, client, sender, request); !bytes.Equal(reply, payload) {
			t.Errorf("%s: %d bytes came back changed, as %d", source, len(payload), len(reply))
		}
	}
}

// beyond puts another host behind the server, which routes for it over a link with this MTU.
func (n network) beyond(mtu int) (far *lab.Host, address string) {
	n.t.Helper()
	far, err := lab.NewHost()
	must(n.t, err)
	n.t.Cleanup(func() { must(n.t, far.Close()) })
	must(n.t, n.Server.Plug("eth1", far, 1, netip.MustParsePrefix("198.19.0.2/24")), n.Server.AddAddress("eth1", "198.19.0.1/24"), n.Server.Forward())
	link, err := n.Server.LinkByName("eth1")
	must(n.t, err)
	must(n.t, n.Server.LinkSetMTU(link, mtu))
	return far, "198.19.0.2"
}

const viaServer = "ip route add 198.19.0.0/24 via " + lab.Server4 + " wan\n"

// The second hop's errors come from outside, and quote translated packets.
func TestTracerouteThroughTheNAT(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "traceroute")
	n := newNetwork(t, 2)
	_, far := n.beyond(1500)
	n.translate(viaServer)
	for _, method := range []string{"--udp", "--icmp", "--tcp"} {
		if hops := n.traceroute(method, far); !slices.Equal(hops, []string{"10.0.0.1", lab.Server4, far}) {
			t.Errorf("%s has found %v", method, hops)
		}
	}
}

// All hosts offer segments for an MTU of 1500, so only an error can get a transfer through.
func TestPathMTUDiscoveryThroughTheNAT(t *testing.T) {
	t.Parallel()
	t.Run("narrow beyond", func(t *testing.T) {
		n := newNetwork(t, 2)
		far, address := n.beyond(1200)
		n.translate(viaServer)
		must(t, lab.Transfer(patiently(t), n.Client, far, address+":80", 1e6))
		n.wantPathMTU(n.Client, address, 1200)
	})
	for name, rules := range map[string]string{"narrow %s": "", "narrow %s, proxied": "firewall add permit proto tcp synproxy\n"} {
		for _, narrow := range []string{"lan", "wan"} {
			t.Run(fmt.Sprintf(name, narrow), func(t *testing.T) {
				n := newNetwork(t, 2)
				d := n.translate("set nat44 mss-clamping off\n" + rules)
				go lab.Echo(n.listen(n.Server, lab.Server4+":80"))
				conn, err := n.Client.Dial(patiently(t), "tcp", lab.Server4+":80")
				must(t, err)
				defer conn.Close()
				d.ctl("set interface mtu 1300 " + narrow).succeeds() // now, or the proxy would offer less
				must(t, lab.Bounce(patiently(t), conn, 1e6))
				if narrow == "wan" {
					n.wantPathMTU(n.Client, lab.Server4, 1300)
				} else {
					n.wantPathMTU(n.Server, natAddress, 1300)
				}
			})
		}
	}
}

func TestPortForwardAndHairpin(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	n.translate(portForward)
	listener := n.listen(n.Client, lab.Client4+":80")
	if seen := n.connect(n.Server, lab.Server4, natAddress+":8080", listener); seen.Addr().String() != lab.Server4 {
		t.Errorf("a connection from outside has come from %v", seen)
	}
	for _, source := range append(n.subscribers(), lab.Client4) {
		wantTranslated(t, n.connect(n.Client, source, natAddress+":8080", listener))
	}
	must(t, listener.Close())
	for _, host := range []*lab.Host{n.Server, n.Client} {
		if _, err := host.Dial(patiently(t), "tcp", natAddress+":8080"); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("a forward to a closed port gave %v, want a refusal", err)
		}
	}
}

// A rule for any path has a hairpin proxied twice: as it leaves, and as it comes back.
func TestPortForwardAndHairpinThroughTheSYNProxy(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	n.translate(portForward + "firewall add permit proto tcp synproxy\n")
	listener := n.listen(n.Client, lab.Client4+":80")
	if seen := n.connect(n.Server, lab.Server4, natAddress+":8080", listener); seen.Addr().String() != lab.Server4 {
		t.Errorf("a connection from outside has come from %v", seen)
	}
	for _, source := range n.subscribers() {
		wantTranslated(t, n.connect(n.Client, source, natAddress+":8080", listener))
	}
}

func TestWhoHadAPortIsKnownAfterARestart(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*daemon){"stopped": (*daemon).stop, "killed": (*daemon).kill} {
		t.Run(name, func(t *testing.T) {
			const blocks = "set nat44 port-block size 64\n"
			n, state := newNetwork(t, 2), openDir(t)
			sources, listener := n.subscribers(), n.listen(n.Server, lab.Server4+":80")
			before := time.Now().Add(-time.Hour)

			type use struct {
				source string
				port   uint16
				at     time.Time
			}
			var uses []use
			owner := func(u use) string {
				return "show nat44 owner " + natAddress + " " + strconv.Itoa(int(u.port)) + " at " + u.at.Format(time.RFC3339Nano)
			}
			// Each life has other subscribers, who may be given the same blocks.
			for subscribers := range slices.Chunk(sources[:12], 4) {
				d := n.translate(blocks, "--state-dir", state)
				for _, source := range subscribers {
					uses = append(uses, use{source, n.connect(n.Client, source, lab.Server4+":80", listener).Port(), time.Now()})
				}
				for _, u := range uses { // which also waits for the log to be written
					if rows := show[struct{ Subscriber string }](d, owner(u)); len(rows) != 1 || rows[0].Subscriber != u.source {
						t.Errorf("%s: %v, want %s", owner(u), rows, u.source)
					}
				}
				d.ctl(owner(use{port: uses[0].port, at: before})).fails("nobody")
				end(d)
			}
		})
	}
}
