package neighbor_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// untilAsked keeps traffic flowing to the host until the router asks for it, and returns the question.
func (l *lan) untilAsked(frame []byte) []kit.Frame {
	l.t.Helper()
	for range 400 {
		kit.Only(l.t, l.Send("wan", frame), "lan")
		if sent := l.Wait(100 * time.Millisecond); len(sent) > 0 {
			return sent
		}
	}
	l.t.Fatalf("the router did not ask in 40 s")
	return nil
}

func TestNeighborInUseIsProbed(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.resolve()
		for range 2 {
			began := l.Now()
			l.wantFrames(l.untilAsked(l.to(l.host.Addr, 0)), l.probe())
			if after := l.Now().Sub(began); after < 30*time.Second {
				l.t.Errorf("it was probed after only %v", after)
			}
			answer := l.host.Answer(l.router)
			if l.Six { // the answer to a directed probe need not repeat the MAC
				answer = l.host.Advertise(l.router, packets.Solicited)
			}
			l.Send("lan", answer)
			l.wantKnown(row{"lan", l.Host, hostMAC, "reachable"})
		}
	})
}

// Workers remember a gateway's MAC, which must not hide that it is in use, nor that it has moved.
func TestGatewayThatChangesItsMACSilentlyIsFoundAgain(t *testing.T) {
	onEachLan(t, func(l *lan) {
		beyond := netip.MustParseAddr(l.Far).Next()
		l.Run("ip route add " + beyond.String() + " via " + l.Host)
		l.resolve()
		l.wantFrames(l.untilAsked(l.to(beyond, 0)), l.probe())
		l.wantFrames(l.untilAsked(l.to(beyond, 0)), l.router.Ask(l.host.Addr))
		l.Send("lan", packets.HostAt(l.Host, otherMAC).Answer(l.router))
		if p := kit.Only(l.t, l.Send("wan", l.to(beyond, 0)), "lan"); p.DstMAC != otherMAC {
			l.t.Errorf("it went to %s", p.DstMAC)
		}
	})
}

func TestNeighborThatTellsOfItsNewMACIsFollowed(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.resolve()
		l.Send("lan", packets.HostAt(l.Host, otherMAC).Announce())
		l.wantMAC(otherMAC)
		l.Send("lan", l.host.Ask(l.router.Addr))
		l.wantMAC(hostMAC)
	})
}

func TestAdvertisementWithoutOverrideKeepsTheMAC(t *testing.T) {
	l := newLan(t, kit.Families()[1], 1)
	l.resolve()
	proxy := packets.HostAt(l.Host, otherMAC)
	l.Send("lan", proxy.Advertise(l.router, packets.Solicited, targetMAC(proxy)))
	l.wantMAC(hostMAC)
}

func TestNeighborThatFallsSilentIsForgotten(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.resolve()
		l.untilAsked(l.to(l.host.Addr, 0))
		l.wantFrames(l.Wait(4*time.Second), slices.Repeat([][]byte{l.router.Ask(l.host.Addr)}, 2)...)
		l.wantKnown()
	})
}

func TestIdleNeighborExpiresQuietlyAndLeavesItsRoutes(t *testing.T) {
	onEachLan(t, func(l *lan) {
		l.Run("ip route add 192.0.2.0/24 via " + l.Host)
		const routes = "show config\nshow ip fib"
		before := l.Run(routes)
		l.resolve()
		l.wantFrames(l.Wait(time.Minute))
		l.wantKnown(row{"lan", l.Host, hostMAC, "stale"})
		l.wantFrames(l.Wait(5 * time.Minute))
		l.wantKnown()
		if after := l.Run(routes); after != before {
			l.t.Errorf("the routes became\n%s", after)
		}
	})
}

func TestWhatWasLearnedEndsAtOnce(t *testing.T) {
	for name, steps := range map[string][]string{
		"cleared":   {"clear ip neighbors"},
		"flapped":   {"set interface state lan down", "set interface state lan up"},
		"recreated": {"delete interface lan\ndelete interface wan\n" + kit.Routing},
	} {
		t.Run(name, func(t *testing.T) {
			onEachLan(t, func(l *lan) {
				l.resolve()
				for _, commands := range steps {
					l.Run(commands)
				}
				l.wantKnown()
				l.resolve()
			})
		})
	}
}

func TestFloodOfAskersDoesNotDisplaceANeighborInUse(t *testing.T) {
	l := newLan(t, kit.Families()[0], 1)
	l.resolve()
	ask := packets.HostAt("11.0.0.0", otherMAC).Ask(l.router.Addr)
	var flood [][]byte
	for i := range 100_000 { // more than the table holds
		flood = append(flood, packets.Patched(ask, 15, byte(i>>16), byte(i>>8), byte(i)))
	}
	if n := len(l.Send("lan", flood...)); n != len(flood) {
		t.Errorf("%d of %d were answered", n, len(flood))
	}
	l.wantMAC(hostMAC)
	l.host.Addr = l.host.Addr.Next()
	l.resolve()
}
