package stream_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

const twoPorts = kit.Routing + `create interface af_xdp host-if eth3 name a
create interface af_xdp host-if eth4 name b
set interface state a up
set interface state b up
stream add s from packets by in src dport window tumbling 10s count sum bytes
`

const bridged = "set interface l2 bridge a 1\nset interface l2 bridge b 1\n"

func TestSwitchedPacketsAreCountedAndLeftAsTheyCame(t *testing.T) {
	for _, ports := range []string{bridged, "set interface l2 xconnect a b"} {
		r := kit.New(t, twoPorts+ports, kit.Options{Workers: 2})
		four, six := udp("10.9.0.2:1", "10.9.0.3:53", 30), udp("[2001:db8:9::2]:1", "[2001:db8:9::3]:54", 70)
		frames := slices.Repeat([][]byte{append(slices.Clone(four), 1, 2, 3)}, 20) // padded, and enough for a sieve
		frames = append(frames, packets.WithTags(four, 0x8100<<16|7), six, six[:50], slices.Concat(four[:12], []byte{0x88, 0xb5}, four[14:]))
		sent := r.Send("a", frames...)
		if !slices.EqualFunc(sent, frames, func(got kit.Frame, frame []byte) bool { return got.Interface == "b" && bytes.Equal(got.Bytes, frame) }) {
			t.Errorf("%s: sent %v", ports, sent)
		}
		want(t, shown(r, "show stream s open", "in src dport count sum_bytes"), "a 10.9.0.2 53 21 630", "a 2001:db8:9::2 54 1 70")
	}
}

func TestWhatABridgeRoutesCountsOnce(t *testing.T) {
	const router = "02:00:00:00:00:77"
	r := kit.New(t, twoPorts+bridged+"create loopback interface mac "+router+` name bvi
		set interface l2 bridge bvi 1 bvi
		set interface state bvi up
		set interface ip address bvi 10.9.0.1/24`, kit.Options{})
	for i, to := range [][2]string{{"198.18.0.9", router}, {"224.0.0.251", "01:00:5e:00:00:fb"}, {"10.9.0.3", "02:00:00:00:00:78"}} {
		r.Send("a", packets.Between("10.9.0.2:1", fmt.Sprint(to[0], ":", i+1)).ToMAC(to[1]).UDP(nil))
	}
	want(t, shown(r, "show stream s open", "in dport count"), "a 3 1", "bvi 1 1", "bvi 2 1")
}
