package e2e

import (
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestAutoGivesATaggedFrameToItsTrunk(t *testing.T) {
	t.Parallel()
	config := file(t, "weft.conf", kit.Routing+`create sub-interfaces lan 7
create sub-interfaces wan 7
create sub-interfaces lan 8 dot1ad 7 inner-dot1q 5
ip table add 1
set interface ip table wan.7 1
set interface ip address lan.7 10.7.0.1/24
set interface ip address wan.7 10.8.0.1/24
set interface state lan.7 up
set interface state wan.7 up
set interface state lan.8 up
`)
	from := func(src string, tags ...uint32) []byte {
		return packets.WithTags(packets.Between(src, "203.0.113.9").UDP(nil), tags...)
	}
	in := file(t, "in.pcap", packets.Capture(packets.Spaced(from("10.7.0.5", 0x8100_0007), from("10.8.0.5", 0x8100_2007), from("10.8.0.6", 0x8100_0007),
		from("10.9.0.5", 0x88a8_0007, 0x8100_0005), from("10.0.0.5", 0x8100_0000), from("10.0.0.5"))...))
	type row struct {
		Name    string
		Packets int `json:"rx_packets"`
	}
	want := map[string]int{"lan": 4, "wan": 2, "lan.7": 1, "wan.7": 2, "lan.8": 1}
	for _, i := range decode[[]row](t, weft(t, "replay", config, "--in", "auto="+in, "--json", "-e", "show interface").succeeds()) {
		if i.Packets != want[i.Name] {
			t.Errorf("%s has received %d, want %d", i.Name, i.Packets, want[i.Name])
		}
	}
}
