package vlan_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

// Each has the network 10.N.0.0/24, where N is its place from 1.
var subs = []struct {
	name, command string
	tags          []uint32
}{
	{"lan.100", "lan 100", []uint32{0x8100_0064}},
	{"lan.4094", "lan 4094", []uint32{0x8100_0ffe}},
	{"lan.7", "lan 7 dot1q 70", []uint32{0x8100_0046}},
	{"lan.8", "lan 8 dot1ad 100", []uint32{0x88a8_0064}},
	{"lan.9", "lan 9 dot1ad 300 inner-dot1q 5", []uint32{0x88a8_012c, 0x8100_0005}},
	{"lan.7.1", "lan.7 1", []uint32{0x8100_0046, 0x8100_0001}},
	{"lan.8.2", "lan.8 2 dot1q 20", []uint32{0x88a8_0064, 0x8100_0014}},
}

func config() string {
	text := kit.Routing + "set ip neighbor wan 198.18.0.2 02:00:00:00:00:04\n"
	for i, s := range subs {
		text += fmt.Sprintf("create sub-interfaces %s\nset interface state %s up\nset interface ip address %[2]s 10.%d.0.1/24\n"+
			"set ip neighbor %[2]s 10.%[3]d.0.5 02:00:00:00:00:05\n", s.command, s.name, i+1)
	}
	return text
}

func between(from, to int) []byte {
	return packets.Between(fmt.Sprintf("10.%d.0.5", from+1), fmt.Sprintf("10.%d.0.5", to+1)).UDP([]byte("data"))
}

type interfaceRow struct {
	Name, State string
	MTU         int
	Rx          int `json:"rx_packets"`
	RxBytes     int `json:"rx_bytes"`
	Tx          int `json:"tx_packets"`
}

func link(r *kit.Router, name string) interfaceRow {
	return kit.Rows[interfaceRow](r, "show interface "+name)[0]
}

func TestRoutingBetweenEveryKindOfTag(t *testing.T) {
	r := kit.New(t, config(), kit.Options{Wired: true})
	for i, from := range subs {
		for j, to := range subs {
			sent := r.Send("lan", packets.WithTags(between(i, j), from.tags...))
			if len(sent) != 1 || !bytes.HasPrefix(sent[0].Bytes[12:], packets.WithTags(between(i, j), to.tags...)[12:14+4*len(to.tags)]) {
				t.Fatalf("from %s to %s: sent % x, dropped %v", from.name, to.name, sent, r.Drops())
			}
			sent[0].Bytes = slices.Delete(sent[0].Bytes, 12, 12+4*len(to.tags))
			if kit.Only(t, sent, "lan"); !bytes.HasPrefix(sent[0].Bytes, []byte{2, 0, 0, 0, 0, 5, 2, 0, 0, 0, 0, 1}) {
				t.Errorf("the MACs are % .12x", sent[0].Bytes)
			}
		}
	}
	for _, s := range subs {
		if got := link(r, s.name); got.Rx != len(subs) || got.Tx != len(subs) {
			t.Errorf("%+v, want %d each way", got, len(subs))
		}
	}
	if got := link(r, "lan"); got.Rx != len(subs)*len(subs) || got.Tx != got.Rx {
		t.Errorf("the trunk counted %+v", got)
	}
}

func TestOddFrames(t *testing.T) {
	r, frame := kit.New(t, config(), kit.Options{Wired: true}), kit.Families()[0].Outbound().UDP(nil)
	for _, tags := range [][]uint32{{0x8100_a000}, {0x8100_f064}, {0x8100_0064, 0x8100_2000}} {
		kit.Only(t, r.Send("lan", packets.WithTags(frame, tags...)), "wan")
	}
	for _, tags := range [][]uint32{
		{0x8100_0065}, {0x8100_0fff}, {0x88a8_0046}, {0x88a8_012c}, {0x88a8_012c, 0x8100_0006}, {0x8100_0064, 0x8100_0046},
		{0x8100_0000, 0x8100_0064}, // a priority tag must not smuggle another in
	} {
		r.WantDropped("lan", packets.WithTags(frame, tags...), "unknown VLAN")
	}
	r.WantDropped("wan", packets.WithTags(frame, 0x8100_0064), "unknown VLAN")
	r.WantDropped("lan", packets.WithTags(frame, 0x8100_0064)[:17], "unknown VLAN")
	r.Run("set interface mac address lan.100 02:00:00:00:01:00\nset interface state lan.7 down")
	r.WantDropped("lan", packets.WithTags(frame, 0x8100_0064), "frame for another MAC")
	r.WantDropped("lan", packets.WithTags(frame, 0x8100_0046, 0x8100_0001), "interface is down")
	r.Run("set interface state lan down")
	r.WantDropped("lan", packets.WithTags(frame, 0x8100_0ffe), "interface is down")
	if got := link(r, "lan.4094").State; got != "no-carrier" {
		t.Errorf("with its parent down it is %s", got)
	}
}

// Vectors of one frame never meet a sieve.
func TestSievesEqualThePlainLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	var frames []kit.Frame
	for range 6000 {
		from := random.IntN(2)
		if random.IntN(40) == 0 {
			from = random.IntN(len(subs))
		}
		frame := packets.WithTags(between(from, random.IntN(len(subs))), subs[from].tags...)
		switch frame[14] |= byte(random.IntN(16)) << 4; random.IntN(100) {
		case 0:
			frame = frame[:random.IntN(24)]
		case 1:
			frame[random.IntN(20)] ^= 1 << random.IntN(8)
		}
		frames = append(frames, kit.Frame{Interface: "lan", Bytes: frame})
	}
	const oddMAC = "set interface mac address lan.8 02:00:00:00:01:00"
	plain, fast := kit.New(t, config()+oddMAC, kit.Options{Wired: true, VectorSize: 1}), kit.New(t, config()+oddMAC, kit.Options{Wired: true})
	if want, got := plain.Feed(frames...), fast.Feed(frames...); len(want) < 5500 || !slices.EqualFunc(got, want, kit.SameFrame) {
		t.Errorf("sent %d and %d frames, which differ", len(got), len(want))
	}
	if want, got := plain.Drops(), fast.Drops(); !maps.Equal(got, want) {
		t.Errorf("dropped %v, want %v", got, want)
	}
	if want, got := plain.Run("show interface"), fast.Run("show interface"); got != want {
		t.Errorf("counted\n%swant\n%s", got, want)
	}
	bytes := 0
	for _, f := range frames {
		bytes += len(f.Bytes)
	}
	if got := link(fast, "lan"); got.Rx != len(frames) || got.RxBytes != bytes {
		t.Errorf("the trunk counted %+v, want %d frames of %d bytes", got, len(frames), bytes)
	}
}

func TestFirewallTellsVLANsApart(t *testing.T) {
	r := kit.New(t, config()+"firewall add permit from lan.100 to lan.7 name one", kit.Options{})
	if len(r.Send("lan", packets.WithTags(between(0, 2), subs[0].tags...))) != 1 {
		t.Errorf("dropped %v", r.Drops())
	}
	r.WantDropped("lan", packets.WithTags(between(1, 2), subs[1].tags...), "denied")
	if _, err := r.Try("delete interface lan"); err == nil || !strings.Contains(err.Error(), "rule one uses") {
		t.Errorf("deleting the parent: %v", err)
	}
}

func TestSecondTagComesOutOfTheMTU(t *testing.T) {
	r := kit.New(t, config(), kit.Options{})
	r.Alter("lan", func(i *iface.Info) { i.MaxMTU = 1500 })
	for name, want := range map[string]int{"lan.100": 1500, "lan.9": 1496, "lan.7.1": 1496} {
		if got := link(r, name).MTU; got != want {
			t.Errorf("%s has MTU %d, want %d", name, got, want)
		}
	}
}

func TestConfigurationLoadsAgainAndCanBeDeleted(t *testing.T) {
	r := kit.New(t, config()+"create sub-interfaces wan 1-4000\ncreate loopback interface\ncreate sub-interfaces loop0 5-6 dot1ad", kit.Options{})
	printed := r.Run("show config")
	if again := kit.New(t, printed, kit.Options{}).Run("show config"); again != printed {
		t.Error("it prints differently once loaded")
	}
	r.Run("delete sub-interfaces wan 2-5000\ndelete interface lan\ndelete interface loop0")
	if left := kit.Rows[interfaceRow](r, "show interface"); len(left) != 2 || left[1].Name != "wan.1" {
		t.Errorf("left are %v", left)
	}
	if r.Run("delete interface wan.1"); strings.Contains(r.Run("show graph"), "vlan") {
		t.Error("its nodes are still in the graph")
	}
}

func TestRefusals(t *testing.T) {
	r := kit.New(t, config(), kit.Options{})
	for line, want := range map[string]string{
		"create sub-interfaces lan 0":                        "from 1 to 4094",
		"create sub-interfaces wan 4090-4294967295":          "not 4095",
		"create sub-interfaces lan 1 inner-dot1q 4095":       "not 4095",
		"create sub-interfaces lan 20-10":                    "backwards",
		"create sub-interfaces lan 10-20 dot1q 5":            "leave the VLAN out",
		"create sub-interfaces lan 99-100":                   "already an interface lan.100",
		"create sub-interfaces lan 70":                       "dot1q 70 on lan is already used by interface lan.7",
		"create sub-interfaces lan 1 dot1q 70 inner-dot1q 1": "already used by interface lan.7.1",
		"create sub-interfaces lan.9 1":                      "at most two tags",
		"create sub-interfaces lan.7 2 dot1ad":               "must be dot1q",
		"create sub-interfaces wan 1-4094":                   "at most 4094 interfaces",
		"delete sub-interfaces lan 200-300":                  "no sub-interface 200-300",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}
