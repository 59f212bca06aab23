package reassembly_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func TestBadFragments(t *testing.T) {
	type piece struct {
		from, to int
		more     bool
	}
	first, middle, last := piece{0, 16, true}, piece{16, 32, true}, piece{32, 48, false}
	for name, c := range map[string]struct {
		pieces []piece
		passes bool
		drops  drops
	}{
		"duplicates":            {[]piece{first, first, last, last, middle}, true, drops{duplicate: 2}},
		"an overlap at the end": {[]piece{first, {8, 32, true}, middle, last}, false, drops{overlapping: 4}},
		"at the start":          {[]piece{middle, {0, 24, true}, first, last}, false, drops{overlapping: 4}},
		"inside":                {[]piece{first, {8, 16, true}, middle, last}, false, drops{overlapping: 4}},
		"over two":              {[]piece{first, middle, {0, 32, true}, last}, false, drops{overlapping: 4}},
		"empty":                 {[]piece{first, {16, 16, true}, {16, 16, false}, middle, last}, true, drops{malformed: 2}},
		"an odd length":         {[]piece{{0, 15, true}, first, middle, last}, true, drops{malformed: 1}},
		"too long":              {[]piece{{65528, 65536, false}, first, middle, last}, true, drops{malformed: 1}},
		"past the last":         {[]piece{last, {48, 56, true}, first, middle}, false, drops{malformed: 4}},
		"last before another":   {[]piece{{48, 56, true}, last, first, middle}, false, drops{malformed: 4}},
		"two lasts":             {[]piece{last, {16, 32, false}, first}, false, drops{malformed: 3}},
		"a hole":                {[]piece{first, last}, false, drops{timedOut: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			bothVersions(t, stateful, kit.Options{}, func(g gateway) {
				d := g.udp(48, 1)
				var frames [][]byte
				for _, p := range c.pieces {
					frames = append(frames, d.piece(p.from, p.to, p.more))
				}
				if sent := g.Send("lan", frames...); c.passes {
					g.wantWhole(sent, "wan", d)
				} else {
					g.wantNothing(sent)
				}
				g.wantNothing(g.Wait(62 * time.Second))
				g.WantDrops(c.drops)
				g.wantWhole(g.Send("lan", d.cut(16)...), "wan", d)
			})
		})
	}
}

func TestTooManyFragments(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		g.wantNothing(g.Send("lan", g.udp(300*8, 1).cut(8)...))
		g.WantDrops(drops{tooMany: 300})
	})
}

func TestHeadersOfTheFirstFragmentCountTowardsTheLongestDatagram(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		fragments := g.udp(map[bool]int{false: 65535 - 20, true: 65535}[g.Six], 1).cut(1400)
		if p := g.Outbound(); g.Six {
			fragments[0] = padded(fragments[0], 8)
		} else {
			p.Options = slices.Repeat([]layers.IPv4Option{{OptionType: 1, OptionLength: 1}}, 4)
			fragments[0] = datagramOf(p.Sized(3000), 1).piece(0, 1400, true)
		}
		g.wantNothing(g.Send("lan", fragments...))
		g.WantDrops(drops{malformed: uint64(len(fragments))})
	})
}

func TestOthersCannotJoinOrKillADatagram(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		d := g.udp(48, 1)
		g.Send("lan", d.piece(0, 16, true))
		g.wantNothing(g.Send("wan", d.piece(8, 48, false)))
		for _, p := range []packets.IP{packets.Between(g.Host+"0", g.Far), packets.Between(g.Host, g.Far+"0")} {
			g.wantNothing(g.Send("lan", datagramOf(p.Sized(100), 1).piece(8, 48, false)))
		}
		if !g.Six {
			g.wantNothing(g.Send("lan", packets.Patched(d.piece(8, 48, false), 9, 6)))
		}
		g.wantWhole(g.Send("lan", d.piece(16, 48, false)), "wan", d)
	})
}

func TestTimeouts(t *testing.T) {
	bothVersions(t, stateful, kit.Options{}, func(g gateway) {
		timeout := map[bool]time.Duration{false: 30 * time.Second, true: time.Minute}[g.Six]
		early, late := g.udp(48, 1).cut(16), g.udp(48, 2).cut(16)
		g.Send("lan", early[0], late[0])
		g.Wait(timeout)
		g.Run("firewall add permit from wan") // which keeps what is held
		g.wantForwarded(g.Send("lan", early[1], late[1], early[2]), early)
		g.Wait(1100 * time.Millisecond) // a later fragment does not extend the wait
		g.WantDrops(drops{timedOut: 2})
		g.wantNothing(g.Send("lan", late[2]))
	})
}

func sixGateway(t *testing.T) gateway {
	t.Helper()
	return gateway{kit.New(t, kit.Routing+stateful, kit.Options{}), kit.Families()[1], t}
}

func TestAtomicFragmentsStandAlone(t *testing.T) {
	g := sixGateway(t)
	d := g.udp(48, 1)
	g.Send("lan", d.piece(0, 16, true))
	g.wantForwarded(g.Send("lan", d.cut(48)...), d.cut(48))
	g.wantWhole(g.Send("lan", d.piece(16, 48, false)), "wan", d)
}

func TestFragmentsOfFragments(t *testing.T) {
	g := sixGateway(t)
	for id, inner := range [][]byte{g.udp(64, 100).piece(0, 64, false), g.udp(128, 101).piece(0, 64, true), g.udp(128, 102).piece(64, 128, false)} {
		fragments := datagramOf(inner, id).cut(40)
		g.wantNothing(g.Send("lan", fragments...))
		g.wantNothing(g.Wait(62 * time.Second))
		if got := g.Drops(); got[malformed]+got[timedOut] != uint64(len(fragments)) {
			t.Errorf("inner fragment %d: dropped %v", id, got)
		}
	}
}

// RFC 7112.
func TestFirstFragmentMustHoldAllHeaders(t *testing.T) {
	const split = "first fragment lacks its transport header"
	g := sixGateway(t)
	syn := g.Outbound().TCP(packets.Segment{Flags: "S", Data: 100})
	if answer := kit.Only(t, g.Send("lan", datagramOf(syn, 1).cut(16)...), "lan").Payload; !bytes.HasPrefix(answer, []byte{4, 3}) {
		t.Errorf("the answer starts % x", answer[:8])
	}
	for id, size := range []int{16, 24} { // within an extension header, and just after it
		for _, f := range g.Send("lan", datagramOf(padded(g.Outbound().Sized(200), 24), 2+id).cut(size)...) {
			if f.Interface != "lan" {
				t.Errorf("a piece of %d bytes was forwarded", size)
			}
		}
	}
	g.WantDrops(drops{split: 3})
}

func TestLongHeadersAreNotMultiplied(t *testing.T) {
	g := sixGateway(t)
	d := g.udp(2808, 1)
	g.wantNothing(g.Send("lan", padded(d.piece(0, 8, true), 1400), d.piece(8, 1408, true), d.piece(1408, 2808, false)))
	g.WantDrops(drops{malformed: 3})
	g.wantWhole(g.Send("lan", padded(d.piece(0, 1000, true), 64), d.piece(1000, 2000, true), d.piece(2000, 2808, false)), "wan", d)
}

func TestFloodStarvesNothing(t *testing.T) {
	// The first runs out of datagrams, and the second of room for their data.
	for _, size := range []int{8, 9000} {
		bothVersions(t, stateful, kit.Options{}, func(g gateway) {
			const rounds, perRound = 60, 200 // more than there are buffers
			for round := range rounds {
				var flood [][]byte
				attacker := kit.Families()[round/3%2]
				junk := datagramOf(attacker.Outbound().Reversed().Sized(100), 0)
				for i := range perRound {
					junk.id = uint16(round*perRound + i)
					flood = append(flood, junk.piece(0, size, true))
				}
				fragments := g.udp(3000, round).cut(1000)
				g.Send("lan", fragments[0])
				g.wantNothing(g.Send("wan", flood...))
				g.wantForwarded(g.Send("lan", fragments[1:]...), fragments)
			}
			g.Wait(62 * time.Second)
			if got := g.Drops(); got[evicted] == 0 || got[evicted]+got[timedOut] != rounds*perRound || len(got) != 2 {
				g.t.Errorf("of %d fragments, dropped %v", rounds*perRound, got)
			}
		})
	}
}
