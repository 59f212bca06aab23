package firewall_test

import (
	"testing"

	"weft/test/kit"
)

func TestCounters(t *testing.T) {
	bothVersions(t, outbound+"firewall add permit from dmz stateless name loose", kit.Options{Workers: 3}, func(g *gateway) {
		wantCount := func(name string, packets int) {
			g.t.Helper()
			if got := g.rule(name); got.Packets != packets || got.Bytes != 100*packets {
				g.t.Errorf("%+v, want %d packets of 100 bytes", got, packets)
			}
		}
		for _, last := range "0123456789" { // other addresses, so other workers
			p := between(g.Host+string(last), 1, g.Far, 53)
			g.wantAll(fates{denied: 1, "wan": 2, "lan": 1},
				on("wan", p.Reversed().Sized(100)), on("lan", p.Sized(100)), on("lan", p.Sized(100)), on("wan", p.Reversed().Sized(100)))
			g.wantAll(fates{"wan": 2}, on("dmz", g.out.Sized(100)), on("dmz", g.out.Sized(100)))
		}
		g.want(closed, "lan", g.local.Sized(100))
		g.do("firewall add deny dport 9 name new before out")
		for name, packets := range map[string]int{"new": 0, "out": 10, "loose": 20, "default forward": 10, "default local": 1} {
			wantCount(name, packets)
		}
		g.do("firewall del out\n" + outbound)
		wantCount("out", 0)
		g.do("clear firewall counters")
		wantCount("loose", 0)
		wantCount("default forward", 0)
	})
}
