package nat_test

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/nat"
	"weft/test/kit"
	"weft/test/packets"
	"weft/vector"
)

// kernel stands in for a Linux that wan is paired with. Its packets come and go by the interface "host".
type kernel struct {
	sync.Mutex
	listeners []nat.Listener
	asked     int
}

func (k *kernel) listen(proto uint8, ends ...string) {
	k.Lock()
	defer k.Unlock()
	for _, end := range ends {
		k.listeners = append(k.listeners, nat.Listener{AddrPort: netip.MustParseAddrPort(end), Proto: proto})
	}
}

func (k *kernel) answer() ([]nat.Listener, error) {
	k.Lock()
	defer k.Unlock()
	k.asked++
	return slices.Clone(k.listeners), nil
}

// await returns once the NAT has acted on so many more answers.
func (k *kernel) await(b *box, answers int) {
	b.t.Helper()
	asked := func() int { k.Lock(); defer k.Unlock(); return k.asked }
	for goal, deadline := asked()+answers+1, time.Now().Add(time.Minute); asked() < goal; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("the NAT has stopped asking")
		}
	}
	b.Wait(time.Millisecond)
}

func (k *kernel) build(b *control.Build) error {
	uplink, err := iface.Find(b.Config, "wan")
	if err != nil {
		return nil //nolint:nilerr // nothing is configured yet
	}
	tap, _ := iface.Find(b.Config, "host")
	control.Share(b, &nat.Host{Paired: map[vector.Interface]bool{uplink.ID: true}, Listeners: k.answer})
	b.Graph.Add(dataplane.Spec{
		Name: "from-host", Edges: []dataplane.Target{ip.V4.Originate()},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				b.In[r] = vector.Local
				b.Hand(r, 0, b.Worker())
			}
		}),
	})
	b.Graph.JoinFor(ip.V4.Received(), ip.RankVRF+1, "from-host", []vector.Interface{tap.ID})
	b.Graph.Add(dataplane.Spec{
		Name: "to-host", Edges: []dataplane.Target{dataplane.To(iface.AnyOutput)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				b.Out[r] = tap.ID
			}
		}),
	})
	b.Graph.Join(ip.V4.Delivered(), ip.RankPunt+1, "to-host")
	return nil
}

const withHost = masquerade + "create interface pcap name host\nset interface state host up\n"

func (k *kernel) start(t *testing.T, config string, workers int) *box {
	t.Helper()
	return start(t, withHost+config, kit.Options{Workers: workers, Early: []control.Feature{{Name: "Kernel", Build: k.build}}})
}

func (b *box) fromHost(frame []byte) seen { b.t.Helper(); return b.passAll("host", "wan", frame)[0] }
func (b *box) toHost(frame []byte) seen   { b.t.Helper(); return b.passAll("wan", "host", frame)[0] }

func (b *box) portsInUse() int {
	row := kit.Rows[struct {
		TCP  int `json:"tcp_ports"`
		UDP  int `json:"udp_ports"`
		ICMP int `json:"icmp_ids"`
	}](b.Router, "show nat44 addresses")[0]
	return row.TCP + row.UDP + row.ICMP
}

func TestTheHostAndAnInsideHostNeverShareAPort(t *testing.T) {
	for _, p := range protocols() {
		t.Run(p.name, func(t *testing.T) {
			wanted := new(kernel).start(t, "", 2).out(p.first(packets.Between(host, far))).from()
			own := packets.Between(wanted.String(), far)
			for _, hostFirst := range []bool{true, false} {
				b := new(kernel).start(t, "", 2)
				var ours, theirs seen
				if hostFirst {
					ours, theirs = b.fromHost(p.first(own)), b.out(p.first(packets.Between(host, far)))
				} else {
					theirs, ours = b.out(p.first(packets.Between(host, far))), b.fromHost(p.first(own))
				}
				equal(t, "the host keeps its port", ours.from() == wanted, hostFirst)
				equal(t, "the inside host gets it", theirs.from() == wanted, !hostFirst)
				equal(t, "the answer to the host", b.toHost(p.answer(ours.back())).to(), wanted)
				equal(t, "the answer to the inside", b.in(p.answer(theirs.back())).to().String(), host)
				equal(t, "the quote for the host", b.quoted(b.toHost(errorAbout(ours.frame, "203.0.113.1", 3, 4))).from(), wanted)
				b.Run("clear flows")
				equal(t, "ports in use", b.portsInUse(), 0)
			}
		})
	}
}

func TestTheHostIsBoundByNoLimitOrForward(t *testing.T) {
	b := new(kernel).start(t, webForward+"set nat44 session limit 1\nset nat44 quota ports 1\n", 1)
	b.connect(host, far)
	for _, port := range []int{123, 5000, 5001, 8080} {
		own := fmt.Sprint(wan, ":", port)
		sent := b.fromHost(syn(own, far))
		equal(t, "the port is kept", int(sent.from().Port()) == port, port != 8080)
		b.wantEnds(b.toHost(tcp(sent.back(), "SA", 0, 1)), far, own)
	}
}

func TestNoMappingGetsAPortThatTheHostListensOn(t *testing.T) {
	k := new(kernel)
	for port := 1024; port < 1<<16; port++ {
		k.listen(vector.ProtoUDP, fmt.Sprint([]string{"0.0.0.0", "[::]", wan, "127.0.0.1"}[port%4], ":", port))
	}
	b := k.start(t, "", 1)
	for _, s := range b.passAll("lan", "wan", fromPorts(0, 2000, 300)...) {
		equal(t, "the port modulo 4", s.from().Port()%4, 3)
	}
}

func TestAListenerTakesItsPortFromAMapping(t *testing.T) {
	k := new(kernel)
	b := k.start(t, "firewall add permit from lan to wan\nfirewall add permit from wan to local\n", 2)
	taken, datagram, other := b.connect(host, far).from(), b.out(udp(host, far)).from(), b.out(udp(neighbor, far))
	k.listen(vector.ProtoTCP, taken.String())
	k.listen(vector.ProtoUDP, datagram.String())
	k.await(b, 2)
	b.wantEnds(b.toHost(syn(farther, taken.String())), farther, taken.String())
	b.wantEnds(b.fromHost(tcp(packets.Between(taken.String(), farther), "SA", 0, 1)), taken.String(), farther)
	b.wantEnds(b.toHost(udp(farther, datagram.String())), farther, datagram.String())
	equal(t, "the inside host's new port is its old one", b.out(udp(host, far)).from() == datagram, false)
	b.wantEnds(b.in(other.back().UDP(nil)), far, neighbor)
}

func TestTheNATFollowsAPairedAddress(t *testing.T) {
	b := new(kernel).start(t, webForward+"nat44 add static mapping tcp local 10.0.0.81 80 external 198.18.0.77 8080\n", 2)
	b.out(udp(host, far))
	b.fromHost(udp(wan+":5000", far))
	// The last would be refused on an interface that is not paired.
	for old, addresses := wan, []string{"198.18.0.50", "198.18.0.77"}; len(addresses) > 0; old, addresses = addresses[0], addresses[1:] {
		b.Run("set interface ip address del wan " + old + "/24")
		b.Wait(time.Millisecond)
		equal(t, "flows without an address", b.flows(), 0)
		b.Run("set interface ip address wan " + addresses[0] + "/24")
		equal(t, "the outside address", b.out(udp(host, far)).from().Addr().String(), addresses[0])
		b.wantEnds(b.in(syn(far, addresses[0]+":8080")), far, "10.0.0.80:80")
	}
}

func TestTheHostsFlowsOutlastARestart(t *testing.T) {
	dir, err := state.OpenDir(t.TempDir(), slog.New(slog.DiscardHandler))
	equal(t, "opening", err, nil)
	defer dir.Close()
	b, sent := new(kernel).start(t, "", 2), map[string]seen{}
	for _, s := range b.passAll("lan", "wan", fromPorts(0, 2000, 10)...) {
		for _, own := range []string{s.from().String(), fmt.Sprint(wan, ":", s.from().Port()^2)} {
			sent[own] = b.fromHost(udp(own, far))
		}
	}
	saver := dir.NewSaver(b.System, b.Now().UnixNano)
	defer saver.Close()
	equal(t, "saving", saver.Finish(), nil)

	b = new(kernel).start(t, "", 3)
	saved, err := dir.Load(b.Language().Features())
	equal(t, "loading", err, nil)
	equal(t, "restoring", saved.Restore(b.System, b.Now().UnixNano()), nil)
	equal(t, "ports in use", b.portsInUse(), 30)
	for own, s := range sent {
		b.wantEnds(b.toHost(s.back().UDP(nil)), far, own)
	}
}
