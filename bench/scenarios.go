package bench

import (
	"math/rand/v2"
	"slices"
	"strconv"
)

// Scenario is a named workload, and how it is timed.
type Scenario struct {
	Name, Help string
	// Target is how many times as fast as VPP weft means to be, if it has a target.
	Target float64

	workload   func(*rand.Rand) workload
	timing     timing
	workers    int
	vectorSize int
	large      bool // it runs only if it is named
}

type timing uint8

const (
	steady  timing = iota
	opening        // each round starts from an empty table
	expiry         // each round times the emptying
	loading        // the point is the configuration, so few packets follow
)

// Scenarios lists them all.
func Scenarios() []Scenario {
	const thousand, million = 1000, 1_000_000
	udp4, udp6, tcp4 := []flowKind{{udp, false}}, []flowKind{{udp, true}}, []flowKind{{tcp, false}}
	mixed := []flowKind{{udp, false}, {tcp, false}, {icmp, false}, {udp, true}, {tcp, true}, {icmp, true}}
	all := []Scenario{
		{Name: "ip4-1k", Target: 2, Help: "1,000 routes", workload: routing(thousand, false)},
		{Name: "ip4-1m", Target: 4, Help: "1M routes of Internet-like lengths, random destinations", workload: routing(million, false)},
		{Name: "ip6-200k", Target: 5, Help: "200k IPv6 routes", workload: routing(200*thousand, true)},
		{Name: "acl-1k", Target: 2.5, Help: "1,000 stateless 5-tuple rules", workload: accessList(thousand, "permit")},
		{Name: "firewall-10k", Target: 2, Help: "10k established UDP flows", workload: firewall(10*thousand, udp4)},
		{Name: "firewall-1m", Target: 2, Help: "1M established UDP flows", workload: firewall(million, udp4)},
		{Name: "nat-10k", Target: 4, Help: "10k established UDP flows, going out through a NAT", workload: nat(10*thousand, udp4)},
		{Name: "nat-1m", Target: 5, Help: "1M of those", workload: nat(million, udp4)},
		{Name: "nat-new", Target: 5, Help: "every packet opens a flow through a NAT, up to 1M", workload: nat(million, udp4), timing: opening},
		{Name: "bridge-100k", Target: 2, Help: "bridging among 100k MACs", workload: bridging(100 * thousand)},
		{Name: "vxlan-encap", Target: 2, Help: "10k flows from a port into a VXLAN tunnel", workload: tunnelling(false)},
		{Name: "vxlan-decap", Target: 2, Help: "the same out of the tunnel", workload: tunnelling(true)},
		{Name: "ecmp-1k", Target: 2, Help: "1,000 routes with 4 paths each", workload: multipath(thousand, 4)},
		{Name: "vlan-64", Target: 2, Help: "routing from any of 64 VLANs to any of 64 others", workload: vlans(64)},
		{Name: "routes-load", Target: 4, Help: "1M `ip route add` lines; the cost is per line", workload: routing(million, false), timing: loading},

		{Name: "bridge-1k", Help: "bridging among 1,000 MACs", workload: bridging(thousand)},
		{Name: "vlan-1", Help: "routing from one VLAN to another", workload: vlans(1)},
		{Name: "police-1k", Help: "ip4-1k through a policer that it stays within",
			workload: with("policer add name p rate 1000gbit\npolicer input name p lan\n", routing(thousand, false))},
		{Name: "shape-1k", Help: "ip4-1k through a shaper that it stays within", workload: with("shaper set wan rate 1000gbit\n", routing(thousand, false))},
		{Name: "vrf-1k", Help: "ip4-1k with a second VRF, and a strict check of sources",
			workload: with("ip table add 1\nset urpf strict lan\n", routing(thousand, false))},
		{Name: "paired-1k", Help: "ip4-1k with both interfaces paired with Linux",
			workload: with("lcp create lan host-if lan0\nlcp create wan host-if wan0\n", routing(thousand, false))},
		{Name: "trace-1k", Help: "ip4-1k under a trace whose filter matches nothing",
			workload: with("trace add 10 dropped host 192.0.2.1 or tcp port 53\n", routing(thousand, false))},
		{Name: "sources-10k", Help: "routing from 10k sources, to compare the next with", workload: sources(10 * thousand)},
		{Name: "stream-10k", Help: "the same under a stream of counts and bytes by source", workload: with(talkers, sources(10*thousand))},
		{Name: "sources-1m", Help: "routing from 1M sources", workload: sources(million)},
		{Name: "stream-1m", Help: "the same under that stream", workload: with(talkers, sources(million))},
		{Name: "acl-10", Help: "10 stateless rules", workload: accessList(10, "permit")},
		{Name: "acl-10k", Help: "10,000 stateless rules", workload: accessList(10*thousand, "permit")},
		{Name: "drop-1k", Help: "1,000 stateless rules that deny every packet", workload: accessList(thousand, "deny")},
		{Name: "blocklist-1m", Help: "one rule with a set of 1M prefixes, which each packet just misses", workload: blocklist(million)},
		{Name: "tcp-10k", Help: "10k established TCP connections, with window tracking", workload: firewall(10*thousand, tcp4)},
		{Name: "tcp-1m", Help: "1M of those", workload: firewall(million, tcp4)},
		{Name: "firewall6-10k", Help: "10k established UDP flows of IPv6", workload: firewall(10*thousand, udp6)},
		{Name: "firewall6-1m", Help: "1M of those", workload: firewall(million, udp6)},
		{Name: "mix-10k", Help: "10k flows of UDP, TCP and ICMP in both IP versions, which split every vector", workload: firewall(10*thousand, mixed)},
		{Name: "nat-in-10k", Help: "the replies of nat-10k", workload: inbound(nat(10*thousand, udp4))},
		{Name: "nat-in-1m", Help: "the replies of nat-1m", workload: inbound(nat(million, udp4))},
		{Name: "nat-expire", Help: "1M translated flows expire at once; the cost is per flow, and see longest_step_us", workload: nat(million, udp4), timing: expiry},

		{Name: "ip4-1m-2w", Help: "ip4-1m on 2 workers, which hand nothing off", workload: routing(million, false), workers: 2},
		{Name: "nat-1m-2w", Help: "nat-1m on 2 workers, which hand half of the packets to each other", workload: nat(million, udp4), workers: 2},

		{Name: "ip4-10m", Help: "10M routes", workload: routing(10*million, false), large: true},
		{Name: "ip6-2m", Help: "2M IPv6 routes", workload: routing(2*million, true), large: true},
		{Name: "firewall-10m", Help: "10M established UDP flows", workload: firewall(10*million, udp4), large: true},
		{Name: "nat-10m", Help: "10M of those through a NAT; see memory_mb", workload: nat(10*million, udp4), large: true},
	}
	for _, base := range []string{"ip4-1k", "nat-10k"} {
		for _, size := range []int{1, 4, 32} {
			s := all[slices.IndexFunc(all, func(s Scenario) bool { return s.Name == base })]
			s.Name, s.Help, s.Target, s.vectorSize = base+"-v"+strconv.Itoa(size), base+" in vectors of "+strconv.Itoa(size), 0, size
			all = append(all, s)
		}
	}
	return all
}
