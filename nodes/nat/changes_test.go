package nat_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
)

func TestFlowsOutliveOtherChanges(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		sent := b.connect(host, far)
		for n, change := range []string{fourInPool, webForward, "set conntrack limit 100", "set nat44 quota ports 9", openFilter, "set conntrack limit 9000"} {
			b.Run(change)
			b.wantEnds(b.in(tcp(sent.back(), "A", 1, 1)), far, host)
			equal(b.t, "source after "+change, b.out(syn(host, fmt.Sprint("203.0.113.10:", n+1))).from(), sent.from())
		}
	})
}

func TestAnAddressThatLeavesEndsItsFlows(t *testing.T) {
	oneAndTwoWorkers(t, "nat44 add address 192.0.2.8\n", func(b *box) {
		b.passAll("lan", "wan", fromPorts(0, 1000, 600)...)
		b.Run("nat44 del address 192.0.2.8\n" + masquerade)
		equal(b.t, "source", b.out(udp(subscriber(0, 1599), far)).from().Addr().String(), wan)
		equal(b.t, "flows", b.flows(), 1)
	})
}

func TestTurningItOffAndOn(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		b.out(udp(host, far))
		b.Run("set interface nat44 in lan out wan del")
		b.wantEnds(b.out(udp(host, far)), host, far)
		b.Run(openFilter)
		b.out(udp(host, far))
		b.Run("set interface nat44 in lan out wan")
		equal(b.t, "source", b.out(udp(host, far)).from().Addr().String(), wan)
	})
}

// Whatever changes under traffic, every port and block must come back.
func TestChangesLoseNoPort(t *testing.T) {
	changes := []string{
		fourInPool, "nat44 del address 192.0.2.8/31", "nat44 del address 192.0.2.10/31", masquerade, "nat44 del interface address wan",
		"set nat44 port-block size 16", "set nat44 port-block size 1000", "set nat44 port-block size off",
		"set conntrack limit 40", "set conntrack limit 4000", "set nat44 session limit 30", "set nat44 session limit default",
		"set interface nat44 in lan out wan del", "set interface nat44 in lan out wan", "set interface nat44 in lan out wan",
		"nat44 add static mapping local 10.0.0.10 external 192.0.2.8", "nat44 del static mapping local 10.0.0.10 external 192.0.2.8",
		"set interface state lan down", "set interface state lan up", "set interface state lan up", "clear flows", openFilter,
	}
	for seed := range 2 * *rounds {
		b, random := carrier(t, blocksOf16+fourInPool, t.TempDir(), 1+seed%2), rand.New(rand.NewPCG(uint64(seed), 6))
		for range 150 {
			for _, p := range kit.Decoded(t, onlyBy("wan", b.Send("lan", fromPorts(random.IntN(8), 1+random.IntN(40), 20)...)), "wan") {
				b.Send("wan", see(p).back().UDP(nil))
			}
			_, _ = b.Try(changes[random.IntN(len(changes))]) // it may be so already
			b.Wait(time.Duration(random.IntN(3)*random.IntN(60)) * time.Second)
		}
		b.Run(masquerade + "set interface nat44 in lan out wan")
		b.Wait(600 * time.Second)
		for _, row := range kit.Rows[addressRow](b.Router, "show nat44 addresses") {
			equal(t, "what is left", row, addressRow{Address: row.Address, FreeBlocks: row.FreeBlocks})
		}
		equal(t, "subscribers", len(kit.Rows[subscriberRow](b.Router, "show nat44 subscribers")), 0)
		equal(t, "open records", strings.Count(strings.Join(b.logged(), ""), "null"), 0)
	}
}

func onlyBy(name string, sent []kit.Frame) (some []kit.Frame) {
	for _, f := range sent {
		if f.Interface == name {
			some = append(some, f)
		}
	}
	return some
}

func TestDeletingAnInterfaceTakesItsMappings(t *testing.T) {
	b := simple(t, masquerade+webForward)
	b.out(udp(host, far))
	b.Run("delete interface wan")
	b.Wait(time.Second)
	equal(t, "subscribers", len(kit.Rows[subscriberRow](b.Router, "show nat44 subscribers")), 0)
	equal(t, "mentions of wan", strings.Count(b.Run("show config"), "wan"), 0)
}
