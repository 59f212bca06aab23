package reassembly_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func TestFragmentsLeaveAsTheyWereCut(t *testing.T) {
	for _, c := range []struct {
		rules   string
		options kit.Options
	}{
		{stateful, kit.Options{}},
		{stateful, kit.Options{Workers: 3, VectorSize: 2}},
		{"firewall add permit dport 0 stateless", kit.Options{Workers: 2}},
	} {
		bothVersions(t, c.rules, c.options, func(g gateway) {
			random, longest := rand.New(rand.NewPCG(1, 0)), map[bool]int{false: 65535 - 20, true: 65535}[g.Six]
			for id, size := range [][2]int{{9, 8}, {16, 8}, {256 * 8, 8}, {1449, 1448}, {3000, 552}, {20000, 1232}, {longest, 1448}, {longest, 256}} {
				d := g.udp(size[0], id)
				for range 5 {
					var sent []kit.Frame
					fragments := d.cut(size[1])
					for _, i := range random.Perm(len(fragments)) {
						g.wantNothing(sent)
						g.ReceiveOn(random.IntN(g.Engine.Workers()))
						sent = g.Send("lan", fragments[i])
					}
					g.wantForwarded(sent, fragments)
				}
			}
			g.WantDrops(nil)
		})
	}
}

func TestRulesJudgeTheWholeDatagram(t *testing.T) {
	bothVersions(t, stateful, kit.Options{Workers: 2}, func(g gateway) {
		reply := datagramOf(g.Outbound().Reversed().Sized(4000), 1)
		g.wantNothing(g.Send("wan", reply.cut(1000)...))
		g.wantNothing(g.Send("lan", datagramOf(packets.Patched(g.Outbound().Sized(4000), len(reply.headers)-14+3, 22), 2).cut(1000)...))
		g.WantDrops(drops{"denied": 2})
		g.wantWhole(g.Send("lan", g.udp(3000, 3).cut(1000)...), "wan", g.udp(3000, 3))
		g.wantWhole(g.Send("wan", reply.cut(1000)...), "lan", reply)
	})
}

func TestFragmentsKeepTheirPlaceInTheFlow(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		small := [][]byte{g.Outbound().Sized(100)}
		frames := slices.Concat(small, g.udp(3000, 1).cut(1000), small, g.udp(2000, 2).cut(512), small)
		g.wantForwarded(g.Send("lan", frames...), frames)
	})
}

func TestSmallerMTU(t *testing.T) {
	bothVersions(t, stateful+"set interface mtu 1280 wan", kit.Options{}, func(g gateway) {
		d := g.udp(4000, 1)
		fragments := d.cut(1400)
		if !g.Six {
			if out := g.wantWhole(g.Send("lan", fragments...), "wan", d); len(out[0].Datagram) != 1276 {
				g.t.Errorf("the first fragment has %d bytes", len(out[0].Datagram))
			}
			fragments = withDF(fragments)
		}
		answer := kit.Only(g.t, g.Send("lan", fragments...), "lan").Payload
		if kind := map[bool][]byte{false: {3, 4}, true: {2, 0}}[g.Six]; !bytes.HasPrefix(answer, kind) || binary.BigEndian.Uint32(answer[4:]) != 1280 {
			g.t.Errorf("the answer starts % x", answer[:8])
		}
		g.WantDrops(drops{"too big for the mtu": 1})
		if fragments = d.cut(1200); !g.Six {
			fragments = withDF(fragments)
		}
		g.wantForwarded(g.Send("lan", fragments...), fragments)
	})
}

func withDF(fragments [][]byte) (marked [][]byte) {
	for _, f := range fragments {
		marked = append(marked, packets.Patched(f, 6, f[14+6]|0x40))
	}
	return marked
}

func TestOptionsAndExtensionHeaders(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		var fragments [][]byte
		if p := g.Outbound(); g.Six { // one header before the fragment header, and one after
			for _, f := range datagramOf(padded(p.Sized(3000), 16), 1).cut(1000) {
				fragments = append(fragments, packets.Extended(f, layers.IPProtocolIPv6HopByHop, make([]byte, 6)...))
			}
		} else { // the first fragment alone has the option, and so less data
			p.Options = []layers.IPv4Option{{OptionType: 68, OptionLength: 8, OptionData: make([]byte, 6)}}
			first, rest := datagramOf(p.UDP(packets.Pattern(2492)), 1), g.udp(2500, 1)
			fragments = [][]byte{first.piece(0, 992, true), rest.piece(992, 1992, true), rest.piece(1992, 2500, false)}
		}
		g.wantForwarded(g.Send("lan", fragments[1], fragments[0], fragments[2]), fragments)
	})
}

func TestCongestionMarksSurvive(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		marked := func(codepoints ...byte) (fragments [][]byte) {
			for i, f := range g.udp(3000, 1).cut(1000) {
				fragments = append(fragments, packets.Patched(f, 1, codepoints[i]<<map[bool]int{true: 4}[g.Six]))
			}
			return fragments
		}
		g.wantForwarded(g.Send("lan", marked(2, 2, 2)...), marked(2, 2, 2))
		g.wantForwarded(g.Send("lan", marked(2, 3, 2)...), marked(3, 3, 3))
		g.wantNothing(g.Send("lan", marked(0, 3, 0)...))
		g.WantDrops(drops{malformed: 3})
	})
}

func TestPlainRouterJoinsOnlyItsOwn(t *testing.T) {
	for _, rules := range []string{"", "firewall add permit to local proto icmp"} {
		bothVersions(t, rules, kit.Options{Workers: 3}, func(g gateway) {
			for _, length := range []int{2000, map[bool]int{false: 65535 - 20, true: 65535}[g.Six]} {
				body := packets.Pattern(length - 4)
				var sent []kit.Frame
				for i, f := range slices.Backward(datagramOf(g.ToRouter().ICMP(8<<8, 128<<8, body), 1).cut(1232)) {
					g.ReceiveOn(i % 3)
					sent = g.Send("lan", f)
				}
				if reply, err := packets.Reassemble(kit.Decoded(g.t, sent, "lan")); err != nil || !bytes.Equal(reply.Payload[4:], body) {
					g.t.Errorf("a ping of %d bytes was answered with %d: %v; dropped: %v", length, len(reply.Payload), err, g.Drops())
				}
			}
			if lone := g.udp(3000, 2).cut(1000)[1:2]; rules == "" {
				g.wantForwarded(g.Send("lan", lone...), lone)
			}
		})
	}
}
