package forward_test

import (
	"encoding/binary"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

var v4, v6 = kit.Families()[0], kit.Families()[1]

func TestFrameIsAddressedToTheNextHop(t *testing.T) {
	for _, f := range kit.Families() {
		t.Run(f.Name, func(t *testing.T) {
			r := kit.New(t, kit.Routing+"set ip neighbor wan "+f.Gateway+" 02:00:00:00:00:04", kit.Options{Wired: true})
			check := func(src, dst string) {
				t.Helper()
				for range 2 { // the second finds the hop remembered
					if p := kit.Only(t, r.Send("lan", f.Outbound().UDP(nil)), "wan"); p.SrcMAC != src || p.DstMAC != dst {
						t.Errorf("it went from %s to %s, want %s to %s", p.SrcMAC, p.DstMAC, src, dst)
					}
				}
			}
			check(kit.WanMAC, "02:00:00:00:00:04")
			r.Run("set ip neighbor wan " + f.Gateway + " 02:11:22:33:44:55\nset interface mac address wan 06:aa:bb:cc:dd:ee")
			check("06:aa:bb:cc:dd:ee", "02:11:22:33:44:55")
		})
	}
}

func TestHostsOnOneNetworkEachGetTheirOwnMAC(t *testing.T) {
	r := kit.New(t, kit.Routing+"set ip neighbor lan 10.0.0.5 02:00:00:00:00:05\nset ip neighbor lan 10.0.0.6 02:00:00:00:00:06", kit.Options{})
	out := kit.Decoded(t, r.Send("wan", packets.Between(v4.Far, "10.0.0.5").UDP(nil), packets.Between(v4.Far, "10.0.0.6").UDP(nil)), "lan")
	if len(out) != 2 || out[0].DstMAC != "02:00:00:00:00:05" || out[1].DstMAC != "02:00:00:00:00:06" {
		t.Errorf("sent %v", out)
	}
}

func TestTTL(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		at := map[bool]int{false: 8, true: 7}[f.Six]
		for _, ttl := range []uint8{255, 2, 1, 0} {
			out := r.Send("lan", packets.Patched(f.Outbound().UDP(nil), at, ttl))
			if ttl <= 1 {
				kit.Only(t, out, "lan")
				r.WantDrops(map[string]uint64{"ttl exceeded": 1})
			} else if p := kit.Only(t, out, "wan"); p.TTL != ttl-1 {
				t.Errorf("%s: TTL %d became %d", f.Name, ttl, p.TTL)
			}
		}
	}
}

// The checksum is mended, not made anew, and the identifier takes it through every value.
func TestEveryHeaderChecksumSurvivesTheHop(t *testing.T) {
	r, frame := kit.New(t, kit.Routing, kit.Options{}), v4.Outbound().Frame(253)
	var frames [][]byte
	for id := range 1 << 16 {
		frames = append(frames, packets.Patched(frame, 4, byte(id>>8), byte(id)))
	}
	out := kit.Decoded(t, r.Send("lan", frames...), "wan")
	if len(out) != len(frames) {
		t.Fatalf("%d of %d were forwarded", len(out), len(frames))
	}
	for id, p := range out {
		if p.ID != uint32(id) || binary.BigEndian.Uint16(p.Datagram[10:]) == 0xffff {
			t.Fatalf("packet %d has the header % x", id, p.Datagram)
		}
	}
}

func TestMTU(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 1300 wan", kit.Options{})
	for _, f := range kit.Families() {
		p := f.Outbound()
		p.DontFragment = true
		// Padding does not count.
		if out := kit.Only(t, r.Send("lan", append(p.Sized(1300), "padding"...)), "wan"); len(out.Datagram) != 1300 {
			t.Errorf("%s: %d bytes left, want 1300", f.Name, len(out.Datagram))
		}
		kit.Only(t, r.Send("lan", p.Sized(1301)), "lan")
		r.WantDrops(map[string]uint64{"too big for the mtu": 1})
	}
}

func TestLinkLocalSourceStaysOnItsLink(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	kit.Only(t, r.Send("lan", v6.Outbound().UDP(nil)), "wan") // so that the hop is remembered
	for _, src := range []string{"fe80::5", "febf::5"} {
		kit.Only(t, r.Send("lan", packets.Between(src, v6.Far).UDP(nil)), "lan")
		r.WantDrops(map[string]uint64{"link-local source": 1})
	}
}
