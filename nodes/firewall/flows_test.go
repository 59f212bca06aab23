package firewall_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/test/kit"
	"weft/test/packets"
	"weft/vector"
)

const outbound = "firewall add permit from lan to wan name out\n"

func TestOnlyRepliesComeBack(t *testing.T) {
	for _, workers := range []int{1, 3} {
		bothVersions(t, outbound, kit.Options{Workers: workers}, func(g *gateway) {
			back := g.out.Reversed()
			g.want(denied, "wan", back.UDP(nil))
			g.want("wan", "lan", g.out.UDP(nil))
			g.ReceiveOn(workers - 1)
			g.want("lan", "wan", back.UDP(nil))
			g.want(denied, "wan", between(g.Far, 54, g.Host, 4000).UDP(nil))
			g.want(denied, "wan", tcp(back, "S", 0, 0))

			g.want("wan", "lan", g.out.Echo(1))
			g.want("lan", "wan", back.EchoReply(1))
			g.want(stray, "wan", back.EchoReply(2))
			g.want(denied, "wan", back.Echo(1))
			g.want(stray, "lan", g.out.EchoReply(3))
		})
	}
}

func TestTCPStartsWithASYN(t *testing.T) {
	with(t, outbound, func(g *gateway) {
		g.want(stray, "lan", tcp(g.out, "A", 1, 1))
		g.do("set conntrack tcp pickup on")
		g.want(denied, "wan", tcp(g.out.Reversed(), "A", 1, 1))
		g.want("wan", "lan", tcp(g.out, "A", 1, 1))
		g.want("lan", "wan", tcp(g.out.Reversed(), "A", 1, 1))
	})
}

func TestRelatedErrors(t *testing.T) {
	with(t, outbound+"firewall add permit from wan proto icmp", func(g *gateway) {
		request, fromRouter := g.out.UDP(nil), packets.Between(g.Gateway, g.Host)
		g.want(stray, "wan", fromRouter.Unreachable(request))
		g.want("wan", "lan", request)
		g.want("lan", "wan", fromRouter.Unreachable(request))
		g.want("wan", "lan", g.out.Unreachable(g.out.Reversed().UDP(nil)))
		g.want(stray, "wan", packets.Between(g.Gateway, g.Host+"0").Unreachable(request))
		g.want(stray, "wan", fromRouter.Unreachable(between(g.Host, 4001, g.Far, 53).UDP(nil)))
		damaged := fromRouter.Unreachable(request)
		damaged[len(damaged)-1]++
		g.want("invalid: error with a bad checksum", "wan", damaged)
		g.do("firewall del out")
		g.want(stray, "wan", fromRouter.Unreachable(request))
	})
}

func TestFlowVouchesOnlyOnItsInterfaces(t *testing.T) {
	with(t, outbound, func(g *gateway) {
		g.want("wan", "lan", g.out.UDP(nil))
		g.want(stray, "dmz", g.out.Reversed().UDP(nil))
		g.want(stray, "dmz", g.out.UDP(nil))
		g.want(stray, "wan", g.out.UDP(nil))
		g.wantFlows("state unreplied", 1)
		g.do("ip route add FAR via dmz")
		g.want(stray, "lan", g.out.UDP(nil))
		g.do("firewall add permit from lan to dmz")
		g.want("dmz", "lan", g.out.UDP(nil))
		g.want("lan", "dmz", g.out.Reversed().UDP(nil))
	})
}

func TestForgedFlowsDoNotOpenTheRouter(t *testing.T) {
	with(t, outbound+"firewall add permit from lan to local", func(g *gateway) {
		asRouter := between(g.Wan, 22, g.Far, 4000)
		g.want("wan", "lan", asRouter.UDP(nil))
		g.want(stray, "wan", asRouter.Reversed().UDP(nil))

		g.want(closed, "lan", g.local.UDP(nil))
		g.want(stray, "wan", g.local.Reversed().UDP(nil))
	})
}

// sender is a node by which the router can send UDP.
func sender() control.Feature {
	return control.Feature{Name: "Sender", Build: func(b *control.Build) error {
		b.Graph.Add(dataplane.Spec{
			Name: "sender", Edges: []dataplane.Target{ip.V4.Originate(), ip.V6.Originate()},
			New: dataplane.Stateless(func(*dataplane.Batch, []dataplane.Row) {}),
		})
		return nil
	}}
}

func (g *gateway) originate(p packets.IP) {
	g.t.Helper()
	g.Engine.Worker(0).Inject("sender", func(b *dataplane.Batch) {
		frame, header := p.Sized(100), ip.Header{Src: p.Src.Addr(), Dst: p.Dst.Addr(), Proto: vector.ProtoUDP, TTL: 64}
		v := ip.VersionOf(header.Src)
		_, payload := header.Emit(b, dataplane.Edge(v), 100-v.HeaderLen())
		copy(payload, frame[len(frame)-len(payload):])
	})
	kit.Only(g.t, g.Feed(), "wan")
}

func TestRepliesToTheRouterPass(t *testing.T) {
	for _, rules := range []string{
		"firewall default local deny\n" + outbound,
		"firewall default local permit\nfirewall add deny to local stateless\n" + outbound,
		"firewall default local deny",
	} {
		bothVersions(t, rules, kit.Options{Features: []control.Feature{sender()}}, func(g *gateway) {
			own := between(g.Wan, 4000, g.Far, 53)
			g.want(denied, "wan", own.Reversed().UDP(nil))
			g.originate(own)
			g.want(closed, "wan", own.Reversed().UDP(nil))
			g.Send("lan", own.UDP(nil)) // a forgery must not take the flow over
			g.Drops()
			g.do("firewall add permit from dmz")
			g.want(closed, "wan", own.Reversed().UDP(nil))
		})
	}
}

func TestOneVector(t *testing.T) {
	with(t, outbound, func(g *gateway) {
		request, reply := on("lan", g.out.UDP(nil)), on("wan", g.out.Reversed().UDP(nil))
		failure := on("wan", g.out.Reversed().Unreachable(request.Bytes))
		for name, c := range map[string]struct {
			frames []kit.Frame
			want   fates
		}{
			"a reply after its request": {[]kit.Frame{request, reply}, fates{"wan": 1, "lan": 1}},
			"a reply before it":         {[]kit.Frame{reply, failure, request}, fates{denied: 1, stray: 1, "wan": 1}},
			"two first packets":         {[]kit.Frame{request, request}, fates{"wan": 2}},
			"a long exchange":           {slices.Repeat([]kit.Frame{request, reply}, 128), fates{"wan": 128, "lan": 128}},
			"an error for each packet":  {slices.Repeat([]kit.Frame{request, failure}, 128), fates{"wan": 128, "lan": 128}},
			"a forgery for each packet": {slices.Repeat([]kit.Frame{request, on("dmz", request.Bytes)}, 128), fates{"wan": 128, stray: 128}},
		} {
			g.t.Run(name, func(t *testing.T) {
				g := *g
				g.t = t
				g.do("clear flows")
				g.wantAll(c.want, c.frames...)
				g.wantFlows("", 1)
			})
		}
	})
}

func TestChangesReachEstablishedFlows(t *testing.T) {
	const rules = "firewall set create bad addresses\nfirewall set add web 53\nfirewall add deny dst set bad\n" +
		"firewall add permit from lan dport set web name web\n"
	for change, survives := range map[string]bool{
		"firewall del web":                                  false,
		"firewall add deny src HOST before web":             false,
		"firewall set add bad FAR":                          false,
		"firewall set del web 53":                           false,
		"firewall add deny src HOST":                        true,
		"firewall add deny from wan before web":             true,
		"firewall del web\nfirewall add permit proto tcp":   true,
		"firewall del web\nfirewall default forward permit": true,
		"firewall set add bad GATEWAY":                      true,
		"firewall set add other FAR":                        true,
		"set interface mtu 1400 wan":                        true,
		"set conntrack limit 50":                            true,
	} {
		t.Run(change, func(t *testing.T) {
			with(t, rules, func(g *gateway) {
				second := between(g.Host, 4001, g.Far, 53)
				g.connect(g.out)
				g.connect(second)
				g.do(change)
				// Either end may be the first to speak.
				sent := g.Feed(on("lan", tcp(g.out, "A", 1, 1)), on("wan", tcp(second.Reversed(), "A", 1, 1)),
					on("wan", tcp(g.out.Reversed(), "A", 1, 1)), on("lan", tcp(second, "A", 1, 1)))
				flows := map[bool]int{true: 2}[survives]
				if len(sent) != 2*flows {
					g.t.Errorf("%d packets passed, want %d; dropped: %v", len(sent), 2*flows, g.Drops())
				}
				g.wantFlows("state established", flows)
			})
		})
	}
}

// Packets of a few flows, true and forged, meet a changing policy one at a time and in whole vectors.
func TestVerdictsDoNotDependOnTheVector(t *testing.T) {
	changes := []string{
		"firewall add permit from dmz to wan name x", "firewall add deny sport 1 name x before out",
		"firewall add deny sport 53 stateless name x before out", "firewall add permit from wan stateless name x",
		"firewall add permit from wan name x", "firewall add permit to lan proto icmp name x",
	}
	with(t, outbound, func(g *gateway) {
		single, random := kit.New(g.t, threeLegs+outbound, kit.Options{VectorSize: 1}), rand.New(rand.NewPCG(1, 2))
		for round := range map[bool]int{false: 60, true: 10}[testing.Short()] {
			change := "firewall del x"
			if round%2 == 0 {
				change = changes[random.IntN(len(changes))]
			}
			var frames []kit.Frame
			for range 256 {
				p, in := between(g.Host, random.IntN(3), g.Far, 53), []string{"lan", "lan", "lan", "dmz"}[random.IntN(4)]
				if random.IntN(2) == 0 {
					p, in = p.Reversed(), []string{"wan", "wan", "wan", "dmz"}[random.IntN(4)]
				}
				frames = append(frames, on(in, [][]byte{
					p.UDP(nil), p.Unreachable(p.Reversed().UDP(nil)), p.Echo(1), p.EchoReply(1),
					tcp(p, "S", 0, 0), tcp(p, "SA", 0, 1), tcp(p, "A", 1, 1), tcp(p, "R", 1, 0),
				}[random.IntN(8)]))
			}
			var outcomes [2]map[string]uint64
			for i, r := range []*kit.Router{single, g.Router} {
				r.Run(change)
				sent := r.Feed(frames...)
				outcomes[i] = r.Drops()
				for _, f := range sent {
					outcomes[i][fmt.Sprintf("%s %x", f.Interface, f.Bytes)]++
				}
			}
			for _, key := range slices.Concat(slices.Sorted(maps.Keys(outcomes[0])), slices.Sorted(maps.Keys(outcomes[1]))) {
				if one, all := outcomes[0][key], outcomes[1][key]; one != all {
					g.t.Errorf("round %d, after %q: %s: %d singly, %d together", round, change, key, one, all)
				}
			}
			if g.t.Failed() {
				return
			}
		}
	})
}
