package bridge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/vector"
)

// ports makes the interfaces p0, p1..., and puts them into domain 1.
func ports(n int) (config string) {
	for i := range n {
		config += fmt.Sprintf("create interface af_xdp host-if eth%d name p%[1]d\nset interface state p%[1]d up\nset interface l2 bridge p%[1]d 1\n", i)
	}
	return config
}

func mac(n int) vector.MAC { return vector.MAC{2, 1, 0, byte(n >> 16), byte(n >> 8), byte(n)} }

var everyone = vector.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}

func frame(src, dst vector.MAC, payload ...byte) []byte {
	return slices.Concat(dst[:], src[:], []byte{0x88, 0xb5}, payload)
}

// wantPorts sends a frame, which must come out of exactly these ports, unchanged.
func wantPorts(t *testing.T, r *kit.Router, in string, frame []byte, want string) {
	t.Helper()
	var got []string
	for _, f := range r.Send(in, frame) {
		if got = append(got, f.Interface); !slices.Equal(f.Bytes, frame) {
			t.Errorf("% x became % x", frame, f.Bytes)
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("% x from %s left by %q, want %q; drops: %v", frame, in, got, want, r.Drops())
	}
}

type stationRow struct {
	Domain, Idle         int
	MAC, Interface, Kind string
}

func learned(r *kit.Router) int {
	return kit.Rows[struct{ Learned int }](r, "show bridge-domain 1")[0].Learned
}
