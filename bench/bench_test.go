package bench

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes"
	"weft/nodes/ip"
)

func quick(features func() []control.Feature) settings {
	return settings{features: features, seed: 7, rounds: 3, packets: 100_000, progress: func(string) {}}
}

func TestSmallScenariosDeliverWithoutAllocating(t *testing.T) {
	small := slices.DeleteFunc(Scenarios(), func(s Scenario) bool { return !regexp.MustCompile(`-1k|-10k$|vlan|vxlan`).MatchString(s.Name) })
	for _, s := range append(small,
		Scenario{Name: "opening", workload: nat(50_000, []flowKind{{udp, false}}), timing: opening},
		Scenario{Name: "expiry", workload: nat(50_000, []flowKind{{udp, false}}), timing: expiry},
		Scenario{Name: "loading", workload: routing(5000, true), timing: loading},
		Scenario{Name: "blocklist", workload: blocklist(20_000)},
	) {
		// One allocation in each vector would be 0.004 for a packet.
		if c, err := quick(nodes.Features).measure(t.Context(), s); err != nil || c.Cost <= 0 || c.Allocs > 0.001 {
			t.Errorf("%s: %+v, %v", s.Name, c.ours, err)
		}
	}
}

func TestOneWrongPacketFailsAScenario(t *testing.T) {
	seen := 0
	spoil := func(b *dataplane.Batch, rows []dataplane.Row) {
		if seen++; seen == 100 {
			b.Segment(rows[0])[0]++
		}
	}
	features := func() []control.Feature {
		return append(nodes.Features(), control.Feature{Name: "Spoiler", Build: func(b *control.Build) error {
			b.Graph.Add(dataplane.Spec{Name: "spoil", Edges: []dataplane.Target{dataplane.Along(ip.V4.Forwarded(), 1)}, New: dataplane.Stateless(spoil)})
			b.Graph.Join(ip.V4.Forwarded(), 1, "spoil")
			return nil
		}})
	}
	if _, err := quick(features).measure(t.Context(), Scenarios()[0]); err == nil || !strings.Contains(err.Error(), "came out right") {
		t.Errorf("the error is %v", err)
	}
}

func TestSeedDecidesTheWorkload(t *testing.T) {
	routes := func(seed uint64) string { return routing(100, false)(rand.New(rand.NewPCG(seed, 0))).routes }
	if first := routes(1); first != routes(1) || first == routes(2) {
		t.Error("the routes do not follow from the seed")
	}
}
