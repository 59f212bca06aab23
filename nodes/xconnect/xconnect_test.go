package xconnect_test

import (
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

const wires = `create interface af_xdp host-if eth1 name a
create interface af_xdp host-if eth2 name b
create sub-interfaces b 7
set interface state a up
set interface state b up
set interface state b.7 up
set interface l2 xconnect b.7 a
set interface l2 xconnect a b.7
`

func TestEveryFramePassesBothWays(t *testing.T) {
	r, p := kit.New(t, wires, kit.Options{Wired: true}), kit.Families()[0].Outbound()
	for _, frame := range [][]byte{p.UDP(nil), p.ToMAC("01:80:c2:00:00:0e").UDP(nil), packets.WithTags(p.Sized(1500), 0x8100_0005), make([]byte, 14)} {
		plain, tagged := kit.Frame{Interface: "a", Bytes: frame}, kit.Frame{Interface: "b", Bytes: packets.WithTags(frame, 0x8100_0007)}
		if there, back := r.Feed(plain), r.Feed(tagged); !slices.EqualFunc(append(there, back...), []kit.Frame{tagged, plain}, kit.SameFrame) {
			t.Errorf("% .20x gave %v and %v; drops: %v", frame, there, back, r.Drops())
		}
	}
	r.WantDropped("a", make([]byte, 13), "frame too short")
	r.WantDropped("a", p.Sized(1505), "frame too long for the port")
}

func TestEitherEndUndoesIt(t *testing.T) {
	for _, line := range []string{"set interface l3 a", "set interface l3 b.7", "delete interface b"} {
		r := kit.New(t, kit.New(t, wires, kit.Options{}).Run("show config"), kit.Options{Wired: true})
		if n := strings.Count(r.Run("show config"), "xconnect"); n != 1 {
			t.Errorf("it is printed %d times", n)
		}
		if r.Run(line); strings.Contains(r.Run("show config\nshow graph"), "xconnect") {
			t.Errorf("%s left some of it", line)
		}
		r.WantDropped("a", kit.Families()[0].Outbound().UDP(nil), "frame for another MAC")
	}
}
