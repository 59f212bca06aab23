package checksum_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

const switched = `create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth2 name wan
create sub-interfaces lan 7
set interface state lan up
set interface state lan.7 up
set interface state wan up
set interface l2 bridge lan 1
set interface l2 bridge lan.7 1 shg 1
set interface l2 bridge wan 1
`

func TestSwitchedFramesAreFinished(t *testing.T) {
	for _, config := range []string{switched + "delete interface lan.7", switched + "delete bridge-domain 1\nset interface l2 xconnect lan.7 wan"} {
		r := offloading(t, config)
		for _, f := range kit.Families() {
			for _, frame := range [][]byte{f.Outbound().Sized(301), f.Outbound().TCP(packets.Segment{Flags: "S"})} {
				in := packets.WithTags(append(withChecksum(t, frame, partial), "padding"...), 0x8100_0007, 0x8100_0009)
				if out := r.Send("lan", in); len(out) != 1 || !bytes.HasSuffix(out[0].Bytes, append(frame[12:], "padding"...)) {
					t.Errorf("%s: got %v, want % x", f.Name, out, frame)
				}
			}
		}
	}
}

func TestSwitchedFramesAreOtherwiseUntouched(t *testing.T) {
	r, random := offloading(t, switched+"delete bridge-domain 1\nset interface l2 xconnect lan wan"), rand.New(rand.NewPCG(1, 2))
	for i := range 20_000 {
		frame := packets.Damaged(random, kit.Families()[i%2].Outbound().Sized(100))
		if out := r.Send("lan", frame); len(frame) >= 14 && (len(out) != 1 || !bytes.Equal(out[0].Bytes, frame)) {
			t.Fatalf("% x became %v", frame, out)
		}
	}
}
