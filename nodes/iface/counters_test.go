package iface_test

import (
	"fmt"
	"slices"
	"testing"

	"weft/test/kit"
)

type countersRow struct {
	Name      string
	RxPackets int `json:"rx_packets"`
	RxBytes   int `json:"rx_bytes"`
	TxPackets int `json:"tx_packets"`
	TxBytes   int `json:"tx_bytes"`
}

func TestCounters(t *testing.T) {
	for _, workers := range []int{1, 2} {
		t.Run(fmt.Sprint("workers=", workers), func(t *testing.T) {
			r := kit.New(t, kit.Routing, kit.Options{Workers: workers})
			check := func(when string, want ...countersRow) {
				t.Helper()
				if got := kit.Rows[countersRow](r, "show interface"); !slices.Equal(got, want) {
					t.Errorf("%s: got %v, want %v", when, got, want)
				}
			}
			traffic := func() {
				for i, f := range kit.Families() {
					r.ReceiveOn(i % workers)
					r.Send("lan", slices.Repeat([][]byte{f.Outbound().Sized(86)}, 300)...)
					r.Send("lan", make([]byte, 50)) // counted, though dropped
				}
			}
			lan, wan := countersRow{"lan", 602, 60100, 0, 0}, countersRow{"wan", 0, 0, 600, 60000}
			traffic()
			check("after traffic", lan, wan)
			r.Run("set interface mtu 1400 wan")
			check("after a change", lan, wan)
			r.Run("clear interfaces")
			check("after clearing", countersRow{Name: "lan"}, countersRow{Name: "wan"})
			traffic()
			check("after more traffic", lan, wan)
			r.Run("delete interface lan\ncreate interface af_xdp host-if eth1 name lan")
			check("after recreating lan", wan, countersRow{Name: "lan"})
		})
	}
}
