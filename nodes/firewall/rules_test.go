package firewall_test

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func TestConditions(t *testing.T) {
	const sets = "firewall set add near HOST\nfirewall set add far FAR\nfirewall set add dns 50-53\nfirewall set add high 4000\n"
	for _, mode := range []string{"", " stateless"} {
		with(t, sets, func(g *gateway) {
			other := map[bool]string{false: "::/0", true: "0.0.0.0/0"}[g.Six]
			for conditions, fate := range map[string]string{
				"": "wan", "from lan": "wan", "from dmz": denied, "to wan": "wan", "to dmz": denied,
				"proto udp": "wan", "proto 17": "wan", "proto tcp": denied,
				"src HOST": "wan", "src FAR": denied, "dst FAR": "wan", "dst HOST": denied, "dst ALL": "wan", "dst " + other: denied,
				"sport 4000": "wan", "sport 53": denied, "dport 53-54": "wan", "dport 0-53": "wan", "dport 0-52": denied, "dport 54-65535": denied,
				"src set near": "wan", "src set far": denied, "dst set far": "wan", "dst set near": denied,
				"sport set high": "wan", "sport set dns": denied, "dport set dns": "wan", "dport set high": denied,
				"from lan to wan proto udp src HOST dst set far sport 4000 dport set dns": "wan",
				"from lan to wan proto udp src HOST dst set far sport 4001 dport set dns": denied,
			} {
				g.t.Run(conditions+mode, func(t *testing.T) {
					g := *g
					g.t = t
					g.do("firewall add permit name r " + conditions + mode)
					g.want(fate, "lan", g.out.UDP(nil))
					g.do("firewall del r")
				})
			}
		})
	}
}

func TestProtocolsWithoutPorts(t *testing.T) {
	with(t, "firewall add permit dport 0-65535", func(g *gateway) {
		gre := g.out.Frame(layers.IPProtocolGRE, gopacket.Payload(packets.Pattern(20)))
		g.want(denied, "lan", gre)
		g.want(denied, "lan", g.out.Echo(1))
		g.do("firewall add permit proto gre\nfirewall add permit proto icmp")
		g.want("wan", "lan", gre)
		g.want("wan", "lan", g.out.Echo(1))
	})
}

func TestFirstMatchDecides(t *testing.T) {
	with(t, "firewall add permit dport 53 name dns\nfirewall add deny proto udp name rest", func(g *gateway) {
		g.want("wan", "lan", g.out.UDP(nil))
		g.do("firewall add deny src HOST name host before rest")
		g.want("wan", "lan", g.out.UDP(nil))
		g.do("firewall add deny dst FAR name far before dns")
		g.want(denied, "lan", g.out.UDP(nil))
		g.do("firewall del far")
		g.want("wan", "lan", g.out.UDP(nil))
	})
}

func TestDefaults(t *testing.T) {
	for name, c := range map[string]struct{ rules, forward, local, printed string }{
		"a plain router":          {"", "wan", closed, ""},
		"a forward permit":        {"firewall add permit from dmz", denied, closed, "forward deny"},
		"a local permit":          {"firewall add permit from dmz to local", "wan", denied, "local deny"},
		"a stateless permit":      {"firewall add permit from dmz stateless", denied, closed, "forward deny"},
		"chosen before":           {"firewall default forward permit\nfirewall add permit from dmz", "wan", closed, "forward permit"},
		"chosen after":            {"firewall add permit from dmz to local\nfirewall default local permit", "wan", closed, "local permit"},
		"its rule is deleted":     {"firewall add permit name r\nfirewall del r", denied, closed, "forward deny"},
		"chosen without any rule": {"firewall default local deny", "wan", denied, "local deny"},
		"no `to` is not local":    {"firewall default local deny\nfirewall add permit", "wan", denied, "forward deny,local deny"},
		"`to` is not local":       {"firewall default local deny\nfirewall add permit to lan", denied, denied, "forward deny,local deny"},
		"local is not forward":    {"firewall default forward deny\nfirewall add permit to local", denied, closed, "forward deny,local deny"},
	} {
		t.Run(name, func(t *testing.T) {
			with(t, c.rules, func(g *gateway) {
				g.want(c.forward, "lan", g.out.UDP(nil))
				g.want(c.local, "lan", g.local.UDP(nil))
				var printed []string
				for line := range strings.Lines(g.Run("show config")) {
					if rest, ok := strings.CutPrefix(line, "firewall default "); ok {
						printed = append(printed, strings.TrimSpace(rest))
					}
				}
				if got := strings.Join(printed, ","); got != c.printed {
					g.t.Errorf("the defaults printed are %q, want %q", got, c.printed)
				}
			})
		})
	}
}

func TestRejectAnswers(t *testing.T) {
	with(t, "firewall default forward permit\nfirewall add reject from lan", func(g *gateway) {
		answer := kit.Only(g.t, g.Send("lan", g.out.UDP(nil)), "lan")
		if want := map[bool][]byte{false: {3, 13}, true: {1, 1}}[g.Six]; !bytes.HasPrefix(answer.Payload, want) || answer.Src.String() != g.Lan {
			g.t.Errorf("UDP was answered from %v with % x", answer.Src, answer.Payload[:2])
		}
		const rstAck = 0x14
		answer = kit.Only(g.t, g.Send("lan", tcp(g.out, "S", 0, 0)), "lan")
		if answer.Proto != layers.IPProtocolTCP || answer.Payload[13] != rstAck || answer.Src.String() != g.Far {
			g.t.Errorf("a SYN was answered from %v with %v % x", answer.Src, answer.Proto, answer.Payload)
		}
		g.WantDrops(fates{rejected: 2})
		g.WantDropped("lan", tcp(g.out, "R", 0, 0), rejected)
		g.wantFlows("", 0)
	})
}

func TestStatelessRules(t *testing.T) {
	with(t, "firewall add permit from lan stateless", func(g *gateway) {
		for _, flags := range []string{"A", "SA", "R", "S"} {
			g.want("wan", "lan", tcp(g.out, flags, 5, 5))
		}
		g.want(denied, "wan", tcp(g.out.Reversed(), "SA", 0, 6))
		if strings.Contains(g.Run("show graph"), "conntrack") {
			g.t.Error("flows are tracked, with no stateful rule")
		}
		g.do("firewall add permit from dmz")
		g.want("wan", "lan", tcp(g.out, "A", 5, 5))
		g.want("wan", "lan", g.out.UDP(nil))
		g.want(denied, "wan", g.out.Reversed().UDP(nil))
		g.wantFlows("", 0)
	})
}

func TestStatelessRulesJudgeReplies(t *testing.T) {
	for action, fate := range map[string]string{"deny": denied, "reject": rejected} {
		with(t, "firewall add permit from lan name out\nfirewall add "+action+" from wan stateless", func(g *gateway) {
			g.want("wan", "lan", g.out.UDP(nil))
			g.want("lan", "wan", g.out.Reversed().UDP(nil)) // the rule comes after the one that admits the flow
			g.do("firewall add " + action + " sport 53 stateless name early before out")
			g.want(fate, "wan", g.out.Reversed().UDP(nil))
			g.want("wan", "lan", g.out.UDP(nil))
			g.want(fate, "wan", g.out.Reversed().UDP(nil))
			if got := g.rule("early").Packets; got != 2 {
				g.t.Errorf("the rule has counted %d packets, want 2", got)
			}
			g.do("firewall del early")
			g.want("lan", "wan", g.out.Reversed().UDP(nil))
		})
	}
}

func TestHiddenPortsDoNotEscapeARule(t *testing.T) {
	with(t, "firewall add deny dport 53 stateless name dns\nfirewall add permit stateless", func(g *gateway) {
		stub := g.out.Frame(layers.IPProtocolUDP, gopacket.Payload{1, 2})
		g.want(denied, "lan", stub)
		if g.Six {
			hidden := packets.Extended(g.out.UDP(nil), layers.IPProtocolIPv6Destination, make([]byte, 14)...)
			g.want(denied, "lan", hidden)
			g.want("invalid: damaged extension headers", "lan", packets.Patched(hidden, 41, 200))
		}
		g.do("firewall del dns")
		g.want("wan", "lan", stub)
	})
}

func TestWhatAlwaysPasses(t *testing.T) {
	const config = kit.Routing + "firewall default forward deny\nfirewall add deny to local stateless\nfirewall default local deny"
	for _, f := range kit.Families() {
		g := &gateway{Router: kit.New(t, config, kit.Options{Wired: true}), t: t}
		message := func(p packets.IP, kind layers.ICMPv6TypeCode) []byte { return p.ICMP(0, kind<<8, make([]byte, 20)) }
		server, client := 67, 68
		if f.Six {
			server, client = 547, 546
			const unwanted = "nothing here takes this message"
			for _, listener := range []layers.ICMPv6TypeCode{130, 131, 132, 143} {
				g.want(unwanted, "lan", message(f.ToRouter(), listener))
			}
			g.want(denied, "lan", message(f.ToRouter(), 137))
			g.want(denied, "lan", message(f.Outbound(), 135))
		}
		g.want("lan", "lan", packets.HostAt(f.Host, "02:00:00:00:00:05").Ask(netip.MustParseAddr(f.Lan)))
		g.want(denied, "lan", f.ToRouter().Echo(1))
		g.want(denied, "lan", between(f.Host, server, f.Far, client).UDP(nil))
		g.want(denied, "lan", between(f.Host, client, f.Lan, server).UDP(nil))
		g.want(closed, "lan", between(f.Host, server, f.Lan, client).UDP(nil))
	}
}

func TestForwardRulesLeaveTheRoutersAnswersAlone(t *testing.T) {
	with(t, "firewall default forward permit\nfirewall add deny to lan stateless\nfirewall add permit to local", func(g *gateway) {
		g.want("lan", "lan", g.local.Echo(1))
		g.wantFlows("state replied", 1)
	})
}
