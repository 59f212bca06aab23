package neighbor_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

func TestHeldPacketsLeaveInOrder(t *testing.T) {
	onEachLan(t, func(l *lan) {
		const hosts, each = 6, 100 // more than two vectors
		var addrs []netip.Addr
		var questions, early [][]byte
		var answers []kit.Frame
		for host := l.host; len(addrs) < hosts; host.Addr = host.Addr.Next() {
			addrs, questions = append(addrs, host.Addr), append(questions, l.router.Ask(host.Addr))
			answers = append(answers, kit.Frame{Interface: "lan", Bytes: host.Answer(l.router)})
		}
		for i := range hosts * each {
			early = append(early, l.to(addrs[i%hosts], i))
		}
		l.wantFrames(l.Send("wan", early...), questions...)
		for i, addr := range addrs { // these share a vector with the answers, and must not overtake
			answers = append(answers, kit.Frame{Interface: "wan", Bytes: l.to(addr, hosts*each+i)})
		}
		out := kit.Decoded(l.t, l.Feed(answers...), "lan")
		if len(out) != hosts*(each+1) {
			l.t.Fatalf("%d packets left; drops: %v", len(out), l.Drops())
		}
		for i, p := range out {
			if number(p) != i || p.TTL != 63 || p.SrcMAC != kit.LanMAC || p.DstMAC != hostMAC {
				l.t.Fatalf("in place %d came %d, with TTL %d, from %s to %s", i, number(p), p.TTL, p.SrcMAC, p.DstMAC)
			}
		}
	})
}

func TestThreeTriesThenUnreachable(t *testing.T) {
	onEachLan(t, func(l *lan) {
		question := l.router.Ask(l.host.Addr)
		l.wantFrames(l.call(), question)
		for range 2 {
			l.wantFrames(l.Wait(900 * time.Millisecond))
			l.wantFrames(l.Wait(100*time.Millisecond), question)
		}
		l.wantFrames(l.call())
		l.wantKnown(row{"lan", l.Host, "", "resolving"})
		errors := kit.Decoded(l.t, append(l.Wait(time.Second), l.call()...), "wan")
		l.WantDrops(map[string]uint64{"neighbor does not answer": 3})
		want := map[bool][]byte{false: {3, 1}, true: {1, 3}}[l.Six]
		if len(errors) != 3 || !slices.Equal(errors[0].Payload[:2], want) || errors[0].Dst.String() != l.Far {
			l.t.Errorf("got %v, want 3 errors of type and code %v", errors, want)
		}
		l.wantFrames(l.Wait(time.Second))
		l.resolve()
	})
}

func TestGatewayIsAskedForAndNotTheDestination(t *testing.T) {
	onEachLan(t, func(l *lan) {
		beyond := netip.MustParseAddr(l.Far).Next()
		l.Run("ip route add " + beyond.String() + " via " + l.Host)
		l.wantFrames(l.Send("wan", l.to(beyond, 0)), l.router.Ask(l.host.Addr))
		if p := kit.Only(l.t, l.Send("lan", l.host.Answer(l.router)), "lan"); p.Dst != beyond || p.DstMAC != hostMAC {
			l.t.Errorf("it went to %v at %s", p.Dst, p.DstMAC)
		}
	})
}

func TestOneSilentNeighborHoldsFewPackets(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.Send("wan", slices.Repeat([][]byte{l.to(l.host.Addr, 0)}, 1000)...)
		l.WantDrops(map[string]uint64{"too many packets wait for one neighbor": 1000 - 128})
		if n := len(l.Send("lan", l.host.Answer(l.router))); n != 128 {
			l.t.Errorf("%d packets left, want 128", n)
		}
	})
}

func TestScanOfALargeNetworkIsBounded(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.resolve()
		network := netip.MustParsePrefix(map[bool]string{false: "10.7.0.0/16", true: "2001:db8:7::/112"}[l.Six])
		l.Run("ip route add " + network.String() + " via lan")
		rounds, questions, addr := 32, 0, network.Addr()
		if testing.Short() {
			rounds = 2
		}
		for range rounds {
			var frames [][]byte
			for ; len(frames) < 3*2048; addr = addr.Next() {
				frames = append(frames, slices.Repeat([][]byte{l.to(addr, 0)}, 3)...)
			}
			for _, f := range append(l.Send("wan", frames...), l.Wait(500*time.Millisecond)...) {
				if isQuestion(f) {
					questions++
				}
			}
			if held := l.Engine.Totals().Held; held > 2048 {
				l.t.Fatalf("%d packets are held", held)
			}
			l.wantMAC(hostMAC)
		}
		if most := 1024 * (rounds/2 + 1); questions < 1024 || questions > most {
			l.t.Errorf("%d questions were asked, want from 1024 to %d", questions, most)
		}
		l.Wait(5 * time.Second)
		if held := l.Engine.Totals().Held; held > 0 {
			l.t.Errorf("%d packets are still held", held)
		}
		l.wantKnown(row{"lan", l.Host, hostMAC, "reachable"})
	})
}

func TestChangesWhilePacketsWait(t *testing.T) {
	for name, change := range map[string]func(*lan){
		"an unrelated change keeps them": func(l *lan) {
			l.Run("ip route add 192.0.2.0/24 via 198.18.0.9")
			kit.Only(l.t, l.Send("lan", l.host.Answer(l.router)), "lan")
		},
		"a static entry frees them": func(l *lan) {
			l.Run("set ip neighbor lan " + l.Host + " " + otherMAC)
			if p := kit.Only(l.t, l.Wait(time.Millisecond), "lan"); p.DstMAC != otherMAC {
				l.t.Errorf("it went to %s", p.DstMAC)
			}
		},
		"clearing asks again": func(l *lan) {
			l.Run("clear ip neighbors")
			l.wantFrames(l.Wait(time.Millisecond), l.router.Ask(l.host.Addr))
			kit.Only(l.t, l.Send("lan", l.host.Answer(l.router)), "lan")
		},
		"deleting the interface drops them": func(l *lan) {
			l.Run("delete interface lan")
			l.wantFrames(l.Wait(5 * time.Second))
			l.WantDrops(map[string]uint64{"route changed while waiting": 1})
		},
		"taking it down drops them": func(l *lan) {
			l.Run("set interface state lan down")
			l.wantFrames(l.Wait(5 * time.Second))
			l.WantDrops(map[string]uint64{"route changed while waiting": 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachLan(t, func(l *lan) {
				l.wantFrames(l.call(), l.router.Ask(l.host.Addr))
				change(l)
			})
		})
	}
}

// The number of a hop is given out again, and so cannot say where a waiting packet was going.
func TestWaitingPacketDoesNotFollowAnotherRoutesGateway(t *testing.T) {
	onEachLan(t, func(l *lan) {
		beyond, stranger := netip.MustParseAddr(l.Far).Next(), l.host.Addr.Next().String()
		l.Run("ip route add " + beyond.String() + " via " + l.Host + "\nset ip neighbor lan " + stranger + " " + otherMAC)
		l.Send("wan", l.to(beyond, 0))
		l.Run("ip route del " + beyond.String() + "\nip route add 192.0.2.0/24 via " + stranger)
		l.wantFrames(l.Wait(time.Millisecond))
		l.WantDrops(map[string]uint64{"route changed while waiting": 1})
	})
}

func TestReplyToALinkLocalHostOutlastsAChangeOfRoutes(t *testing.T) {
	l := newLan(t, kit.Families()[1], 1)
	router, host := packets.HostAt(kit.LanLinkLocal, kit.LanMAC), packets.HostAt("fe80::5", hostMAC)
	l.wantFrames(l.Send("lan", packets.Between("fe80::5", kit.LanLinkLocal).Echo(1)), router.Ask(host.Addr))
	l.Run("ip route add 192.0.2.0/24 via 10.0.0.9")
	if p := kit.Only(t, l.Send("lan", host.Answer(router)), "lan"); p.Dst != host.Addr || p.DstMAC != hostMAC {
		t.Errorf("it went to %v at %s", p.Dst, p.DstMAC)
	}
}
