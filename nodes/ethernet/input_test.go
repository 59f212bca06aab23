package ethernet_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const neighbors = `set ip neighbor wan 198.18.0.2 02:00:00:00:00:04
set ip neighbor wan 2001:db8:2::2 02:00:00:00:00:04
set ip neighbor lan 10.0.0.5 02:00:00:00:00:05
set ip neighbor lan 2001:db8:1::5 02:00:00:00:00:05
`

// Each frame comes alone, for the plain loop, and then first, amid and last in a vector of sound
// ones, for the sieve, which takes the first frame as its pattern.
func TestDrops(t *testing.T) {
	for _, f := range kit.Families() {
		sound := f.Outbound().UDP(nil)
		for _, c := range []struct {
			name, reason string
			frame        []byte
		}{
			{"empty", "frame too short", nil},
			{"13 bytes", "frame too short", sound[:13]},
			{"LLDP", "unknown EtherType", packets.Patched(sound, -2, 0x88, 0xcc)},
			{"802.3 length", "unknown EtherType", packets.Patched(sound, -2, 0, 46)},
			{"VLAN", "unknown VLAN", packets.Tagged(sound, layers.EthernetTypeDot1Q)},
			{"MAC of another interface", "frame for another MAC", f.Outbound().ToMAC(kit.WanMAC).UDP(nil)},
			{"MAC wrong in its first byte", "frame for another MAC", f.Outbound().ToMAC("06:00:00:00:00:01").UDP(nil)},
			{"broadcast", "unicast in a broadcast frame", f.Outbound().ToMAC("ff:ff:ff:ff:ff:ff").UDP(nil)},
			{"multicast", "unicast in a broadcast frame", f.Outbound().ToMAC("33:33:00:00:00:01").UDP(nil)},
		} {
			t.Run(f.Name+"/"+c.name, func(t *testing.T) {
				r := kit.New(t, kit.Routing+neighbors, kit.Options{Wired: true})
				r.WantDropped("lan", c.frame, c.reason)
				for _, at := range []int{0, 11, 31} {
					frames := slices.Insert(slices.Repeat([][]byte{sound}, 31), at, c.frame)
					if n := len(kit.Decoded(t, r.Send("lan", frames...), "wan")); n != 31 {
						t.Errorf("with it at %d, %d of 31 sound frames were forwarded", at, n)
					}
					r.WantDrops(map[string]uint64{c.reason: 1})
				}
			})
		}
	}
}

func TestInterfaceThatIsDownTakesNothing(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface state lan down", kit.Options{})
	for _, f := range kit.Families() {
		r.WantDropped("lan", f.Outbound().UDP(nil), "interface is down")
	}
}

func TestDeviceThatTakesAnyMAC(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		kit.Only(t, r.Send("lan", f.Outbound().ToMAC("02:11:22:33:44:55").UDP(nil)), "wan")
		// A vector full of broadcasts must not pass for the usual destination.
		r.Send("lan", slices.Repeat([][]byte{f.Outbound().ToMAC("ff:ff:ff:ff:ff:ff").UDP(nil)}, 32)...)
		r.WantDrops(map[string]uint64{"unicast in a broadcast frame": 32})
	}
}

func TestInterfacesSharingAVectorKeepTheirOwnMACs(t *testing.T) {
	r := kit.New(t, kit.Routing+neighbors, kit.Options{Wired: true})
	random, frame := rand.New(rand.NewPCG(1, 1)), kit.Families()[0].Outbound().UDP(nil)
	var frames []kit.Frame
	runs := map[string]int{}
	for range 60 {
		in, n := []string{"lan", "wan"}[random.IntN(2)], 1+random.IntN(20)
		frames = append(frames, slices.Repeat([]kit.Frame{{Interface: in, Bytes: frame}}, n)...)
		runs[in] += n
	}
	if n := len(r.Feed(frames...)); n != runs["lan"] {
		t.Errorf("%d frames were forwarded, want the %d from lan", n, runs["lan"])
	}
	r.WantDrops(map[string]uint64{"frame for another MAC": uint64(runs["wan"])})
	type row struct {
		Name string
		Rx   int `json:"rx_packets"`
	}
	counted := map[string]int{}
	for _, row := range kit.Rows[row](r, "show interface") {
		counted[row.Name] = row.Rx
	}
	if !maps.Equal(counted, runs) {
		t.Errorf("counted %v, want %v", counted, runs)
	}
}
