package firewall

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/vector"
)

// probe is a packet, as the slow twin of the classifier sees it.
type probe struct {
	conntrack.Tuple
	conntrack.Path
	inCase      uint64
	portsHidden bool
}

func (p *probe) point() (pt point) {
	pt.setFlow(p.Tuple, p.Path)
	if pt[wordKind] |= p.inCase; p.portsHidden {
		pt.setPorts(unknownPort, unknownPort)
	}
	return pt
}

// The sets of random rules hold the upper half of the addresses, and of the ports.
const halfSets = "firewall set add hosts 128.0.0.0/1\nfirewall set add hosts 8000::/1\nfirewall set add ports 32768-65535"

func (p *probe) meets(r *rule) bool {
	address := func(prefix netip.Prefix, set string, a netip.Addr) bool {
		return (!prefix.IsValid() || prefix.Contains(a)) && (set == "" || a.AsSlice()[0] >= 128)
	}
	port := func(ports portRange, set string, n uint16) bool {
		if !ports.given || p.portsHidden {
			return !ports.given || r.action != permit
		}
		return vector.HasPorts(p.Proto) && ports.low <= n && n <= ports.high && (set == "" || n >= 32768)
	}
	proto := r.proto
	if proto == vector.ProtoICMP && p.Src.Addr().Is6() {
		proto = vector.ProtoICMP6
	}
	return (r.stateless || p.inCase == caseOpening || p.inCase == caseStray && r.action != permit) &&
		(r.from == anyInterface || r.from == p.In) && (r.to == p.Out || r.to == anyInterface && p.Out != vector.Local) &&
		(proto == anyProto || proto == int(p.Proto)) && (proto != vector.ProtoICMP6 || p.Src.Addr().Is6()) &&
		address(r.src, r.sets[setSrc], p.Src.Addr()) && address(r.dst, r.sets[setDst], p.Dst.Addr()) &&
		port(r.sport, r.sets[setSrcPort], p.Src.Port()) && port(r.dport, r.sets[setDstPort], p.Dst.Port())
}

// dice makes rules of one shape.
type dice struct {
	*rand.Rand
	often [8]float64 // how often each condition is given
	roots int        // prefixes lie around so many addresses, and so nest
	exact bool       // prefixes are long and ranges short
}

func pick[T any](d *dice, among ...T) T { return among[d.IntN(len(among))] }

// within returns the first, the last or any address of a prefix.
func (d *dice) within(p netip.Prefix) netip.Addr {
	bytes, fill := p.Addr().AsSlice(), d.IntN(3)
	for bit := p.Bits(); bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= byte([]int{0, 1, d.IntN(2)}[fill]) << (7 - bit%8)
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

func (d *dice) prefix(six bool) netip.Prefix {
	bytes, root := make([]byte, map[bool]int{false: 4, true: 16}[six]), rand.New(rand.NewPCG(d.Uint64N(uint64(d.roots)), 0))
	for i := range bytes {
		bytes[i] = []byte{0, 255, byte(root.Uint32())}[root.IntN(3)]
	}
	bytes[d.IntN(len(bytes))] ^= byte(d.IntN(256) * d.IntN(2))
	addr, _ := netip.AddrFromSlice(bytes)
	if d.exact {
		return netip.PrefixFrom(addr, addr.BitLen()-d.IntN(3)).Masked()
	}
	return netip.PrefixFrom(addr, d.IntN(addr.BitLen()+1)).Masked()
}

func (d *dice) ports() portRange {
	low := pick(d, 0, 65535, d.IntN(50), d.IntN(65536), d.IntN(65536))
	if d.exact {
		return portRange{true, uint16(low), uint16(low)}
	}
	return portRange{true, uint16(low), uint16(min(low+d.IntN(1<<d.IntN(18)), 65535))}
}

func (d *dice) proto() int {
	return pick(d, vector.ProtoTCP, vector.ProtoTCP, vector.ProtoUDP, vector.ProtoICMP, vector.ProtoICMP6, 255)
}

func (d *dice) rule() *rule {
	r := &rule{action: pick(d, permit, deny, reject), from: anyInterface, to: anyInterface, proto: anyProto, stateless: d.IntN(2) == 0}
	six := d.IntN(2) == 0
	for i, give := range []func(){
		func() { r.from = pick[vector.Interface](d, 1, 2, 3, vector.MaxInterfaces-2) },
		func() { r.to = pick(d, vector.Local, 1, 2, vector.MaxInterfaces-2) },
		func() { r.proto = d.proto() },
		func() { r.src = d.prefix(six) },
		func() { r.dst = d.prefix(six) },
		func() { r.sport = d.ports() },
		func() { r.dport = d.ports() },
		func() {
			all := portRange{true, 0, 65535}
			pick(d,
				func() { r.src, r.sets[setSrc] = netip.Prefix{}, "hosts" }, func() { r.dst, r.sets[setDst] = netip.Prefix{}, "hosts" },
				func() { r.sport, r.sets[setSrcPort] = all, "ports" }, func() { r.dport, r.sets[setDstPort] = all, "ports" })()
		},
	} {
		if d.Float64() < d.often[i] {
			give()
		}
	}
	if r.check() != nil {
		return d.rule()
	}
	return r
}

// probe returns a packet that is in a rule, on its edge, or just outside.
func (d *dice) probe(r *rule) probe {
	six := r.covers(ip.V6) && (!r.covers(ip.V4) || d.IntN(2) == 0)
	end := func(p netip.Prefix, ports portRange) netip.AddrPort {
		if !p.IsValid() {
			p = d.prefix(six)
		}
		if !ports.given {
			ports = d.ports()
		}
		addr := d.within(p)
		if near := pick(d, addr, addr, addr, addr.Next(), addr.Prev()); near.IsValid() {
			addr = near
		}
		return netip.AddrPortFrom(addr, pick(d, ports.low, ports.high, ports.low/2+ports.high/2, ports.low, ports.low-1, ports.high+1))
	}
	p := probe{Path: conntrack.Path{In: r.from, Out: r.to}, inCase: pick[uint64](d, caseOpening, caseOpening, caseStray, caseOfFlow)}
	p.Tuple = conntrack.Tuple{Src: end(r.src, r.sport), Dst: end(r.dst, r.dport), Proto: uint8(r.proto)}
	if r.from == anyInterface || d.IntN(10) == 0 {
		p.In = pick[vector.Interface](d, 1, 2, 3)
	}
	if r.to == anyInterface || d.IntN(10) == 0 {
		p.Out = pick(d, vector.Local, 1, 2, 3)
	}
	if r.proto == anyProto || d.IntN(3) == 0 {
		p.Proto = uint8(d.proto())
	}
	p.portsHidden = vector.HasPorts(p.Proto) && d.IntN(20) == 0
	return p
}

func compileSets(t *testing.T, commands string) *sets.Sets {
	t.Helper()
	pool, err := vector.NewPrivatePool(1)
	if err != nil {
		t.Fatal(err)
	}
	system, err := control.NewSystem([]control.Feature{sets.Feature()}, dataplane.Options{Pool: pool})
	if err != nil {
		t.Fatal(err)
	}
	defer system.Close()
	if err := system.Configure(commands); err != nil {
		t.Fatal(err)
	}
	return sets.Running(system.Running())
}

func compile(rules []*rule, all *sets.Sets) *policy {
	return (&policy{ruleset: &ruleset{}}).successor(&Settings{rules: rules}, all, nil, 1)
}

func TestClassifierAgreesWithALinearSearch(t *testing.T) {
	all, seeds := compileSets(t, halfSets), uint64(400)
	if testing.Short() {
		seeds = 40
	}
	for seed := range seeds {
		d := &dice{Rand: rand.New(rand.NewPCG(seed, 0))}
		d.roots, d.exact = pick(d, 1, 3, 1000), d.IntN(2) == 0
		for i := range d.often {
			d.often[i] = pick(d, 0, 0.1, 0.7, 1)
		}
		rules := []*rule{d.rule()}
		for range d.IntN(1 << d.IntN(13)) {
			rules = append(rules, pick(d, d.rule(), d.rule(), d.rule(), new(*pick(d, rules...))))
		}
		p, s := compile(rules, all), &sweep{}
		var rows []dataplane.Row
		var probes [vector.Size]probe
		for r := range vector.Size {
			if seed%2 == 0 || d.IntN(2) == 0 {
				probes[r] = d.probe(pick(d, rules...))
				rows, s.points[r] = append(rows, dataplane.Row(r)), probes[r].point()
			}
		}
		s.match(&p.classifier, p.filters, rows)
		for _, r := range rows {
			want := slices.IndexFunc(p.rules[:p.guard()], probes[r].meets)
			if want < 0 {
				want = noMatch
			}
			limit := d.IntN(len(rules))
			one, bounded := p.classifier.match(&s.points[r], p.filters, noMatch), p.classifier.match(&s.points[r], p.filters, limit)
			if one != want || int(s.matched[r]) != want || bounded != min(want, limit) {
				t.Fatalf("seed %d: %+v matches rule %d; alone it got %d, in a sweep %d, and before rule %d it got %d",
					seed, probes[r], want, one, s.matched[r], limit, bounded)
			}
		}
	}
}

// work returns the number of times that building sorted a box, and the most steps that a search can take.
func (c *classifier) work() (boxes, sorted, steps int) {
	if c == nil {
		return 0, 0, 0
	}
	boxes, sorted, steps = c.rest.work()
	longest := len(c.boxes)
	if boxes += len(c.boxes); c.split != nil {
		for i := range c.split.parts {
			b, s, n := c.split.parts[i].work()
			boxes, sorted, longest = boxes+b, sorted+s, max(longest, n+1)
		}
	}
	return boxes, sorted + boxes, steps + longest
}

func TestAwkwardRulesCostLittle(t *testing.T) {
	n := MaxRules
	if testing.Short() {
		n /= 20
	}
	network := func(i, bits int) netip.Prefix { return netip.PrefixFrom(vector.Addr4(uint32(i)<<(32-bits)), bits) }
	span := func(low, high int) portRange { return portRange{true, uint16(low), uint16(high)} }
	for _, c := range []struct {
		name  string
		steps int // 0 if the rules overlap so much that they are tried in turn
		shape func(r *rule, i int)
	}{
		{"all alike", 0, func(*rule, int) {}},
		{"nested ranges", 0, func(r *rule, i int) { r.dport = span(i%30000, 65535-i%30000) }},
		{"sliding ranges", 0, func(r *rule, i int) { r.dport = span(i%32768, i%32768+20000) }},
		{"long prefixes", 10, func(r *rule, i int) {
			r.dst = netip.MustParsePrefix(fmt.Sprintf("2001:db8::%x:%x/128", i>>16, uint16(i)))
		}},
		{"a grid", 10, func(r *rule, i int) {
			r.src, r.dst, r.dport = network(i%50, 16), network(i/50%50, 16), span(i/2500, i/2500)
		}},
		{"a grid after a host in each of its networks", 20, func(r *rule, i int) {
			if r.src, r.dst, r.dport = network(i%50, 16), network(i/50%50, 16), span(i/2500*2, i/2500*2+1); i < 100 {
				r.src, r.dst, r.dport = network(i<<16, 32), network(i<<16, 32), span(2*i, 2*i)
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var boxes []box
			for i := range n {
				r := rule{action: permit, from: anyInterface, to: anyInterface, proto: anyProto}
				c.shape(&r, i)
				boxes = r.appendBoxes(boxes, i)
			}
			stored, sorted, steps := new(newClassifier(boxes)).work()
			if stored != n || sorted > 16*n || c.steps > 0 && steps > c.steps {
				t.Errorf("%d rules made %d boxes, each sorted %d times, and a search takes up to %d steps", n, stored, sorted/n, steps)
			}
		})
	}
}
