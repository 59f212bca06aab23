package firewall_test

import (
	"maps"
	"net/netip"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// threeLegs adds a third network to the kit's two.
const threeLegs = kit.Routing + `create interface af_xdp host-if eth3 name dmz
set interface ip address dmz 10.3.0.1/24
set interface ip address dmz 2001:db8:3::1/64
set interface state dmz up
set conntrack limit 4000
`

// What can become of a packet, other than to leave by an interface.
const (
	denied   = "denied"
	stray    = "invalid: belongs to no flow"
	rejected = "rejected by the firewall"
	closed   = "closed port" // it has reached the router
	overRate = "source opens flows too fast"
)

// gateway is a router under test, in one IP version.
type gateway struct {
	*kit.Router
	kit.Family
	t *testing.T
	// From the host on lan: to port 53 of the far one, and of the router.
	out, local packets.IP
}

func bothVersions(t *testing.T, rules string, o kit.Options, test func(g *gateway)) {
	t.Helper()
	for _, f := range kit.Families() {
		t.Run(f.Name, func(t *testing.T) {
			g := &gateway{Family: f, t: t, out: between(f.Host, 4000, f.Far, 53), local: between(f.Host, 4000, f.Lan, 53)}
			g.Router = kit.New(t, threeLegs+g.expand(rules), o)
			test(g)
		})
	}
}

// with is bothVersions for the simplest router.
func with(t *testing.T, rules string, test func(g *gateway)) {
	t.Helper()
	bothVersions(t, rules, kit.Options{}, test)
}

func (g *gateway) expand(commands string) string {
	return strings.NewReplacer("HOST", g.Host, "FAR", g.Far, "GATEWAY", g.Gateway, "ALL", g.Default).Replace(commands)
}

func (g *gateway) do(commands string) {
	g.t.Helper()
	g.Run(g.expand(commands))
}

func between(src string, sport int, dst string, dport int) packets.IP {
	return packets.IP{
		Src: netip.AddrPortFrom(netip.MustParseAddr(src), uint16(sport)),
		Dst: netip.AddrPortFrom(netip.MustParseAddr(dst), uint16(dport)),
	}
}

func tcp(p packets.IP, flags string, seq, ack uint32) []byte {
	return p.TCP(packets.Segment{Flags: flags, Seq: seq, Ack: ack, Window: 1000})
}

// want sends a frame, whose fate must be the reason for its drop or else the interface that something leaves by.
func (g *gateway) want(fate, in string, frame []byte) {
	g.t.Helper()
	got := ""
	for _, f := range g.Send(in, frame) {
		got += f.Interface
	}
	for reason := range g.Drops() {
		got = reason
	}
	if got != fate {
		g.t.Errorf("the packet's fate is %q, want %q", got, fate)
	}
}

// fates counts packets by what has become of them.
type fates map[string]uint64

func (g *gateway) wantAll(want fates, frames ...kit.Frame) {
	g.t.Helper()
	sent := g.Feed(frames...)
	got := g.Drops()
	for _, f := range sent {
		got[f.Interface]++
	}
	if !maps.Equal(got, want) {
		g.t.Errorf("the packets' fates are %v, want %v", got, want)
	}
}

func on(in string, frame []byte) kit.Frame { return kit.Frame{Interface: in, Bytes: frame} }

// connect makes a TCP connection from lan, in which each side's next number is 1.
func (g *gateway) connect(p packets.IP) {
	g.t.Helper()
	g.want("wan", "lan", tcp(p, "S", 0, 0))
	g.want("lan", "wan", tcp(p.Reversed(), "SA", 0, 1))
	g.want("wan", "lan", tcp(p, "A", 1, 1))
}

func (g *gateway) wantFlows(filter string, want int) {
	g.t.Helper()
	if got := len(kit.Rows[struct{}](g.Router, "show flows "+filter)); got != want {
		g.t.Errorf("there are %d flows, want %d", got, want)
	}
}

type ruleRow struct {
	Name, Action, Match string
	Packets, Bytes      int
}

func (g *gateway) rule(name string) ruleRow {
	g.t.Helper()
	for _, row := range kit.Rows[ruleRow](g.Router, "show firewall") {
		if row.Name == name {
			return row
		}
	}
	g.t.Fatalf("there is no rule %s", name)
	return ruleRow{}
}
