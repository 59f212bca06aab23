package forward_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// join checks that fragments fit the MTU and waste none of it, and reassembles them.
func join(t *testing.T, fragments []packets.Packet, mtu int) packets.Packet {
	t.Helper()
	for _, f := range fragments {
		if n := len(f.Datagram); n > mtu || f.More && n <= mtu-8 || f.TTL != fragments[0].TTL {
			t.Fatalf("the fragment at %d has %d bytes and TTL %d, for an MTU of %d", f.Offset, n, f.TTL, mtu)
		}
	}
	whole, err := packets.Reassemble(fragments)
	if err != nil {
		t.Fatal(err)
	}
	return whole
}

func TestFragmentsMakeUpTheOriginal(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	for _, mtu := range []int{68, 75, 576, 1499, 9000} {
		r.Run(fmt.Sprint("set interface mtu ", mtu, " wan"))
		for _, length := range []int{mtu + 1, 2*mtu - 20, 2 * mtu, 65535} {
			frame := v4.Outbound().Sized(length)
			whole := join(t, kit.Decoded(t, r.Send("lan", frame), "wan"), mtu)
			if !bytes.Equal(whole.Payload, frame[14+20:]) || whole.TTL != 63 || whole.ID != 7 {
				t.Errorf("%d bytes through an MTU of %d: got %d of payload, TTL %d, ID %d", length, mtu, len(whole.Payload), whole.TTL, whole.ID)
			}
		}
	}
	r.WantDrops(nil)
}

func TestOnlyMarkedOptionsGoIntoLaterFragments(t *testing.T) {
	option := func(kind uint8, length int) layers.IPv4Option {
		return layers.IPv4Option{OptionType: kind, OptionLength: uint8(length), OptionData: packets.Pattern(length - 2)}
	}
	nop := layers.IPv4Option{OptionType: 1, OptionLength: 1}
	for name, c := range map[string]struct {
		options []layers.IPv4Option
		later   []byte
	}{
		"none copied": {[]layers.IPv4Option{option(7, 39), nop}, nil},
		"some copied": {[]layers.IPv4Option{option(68, 8), nop, option(148, 4), option(7, 7), option(158, 3), nop}, []byte{148, 4, 0, 1, 158, 3, 0, 0}},
		"all copied":  {[]layers.IPv4Option{option(134, 40)}, append([]byte{134, 40}, packets.Pattern(38)...)},
	} {
		t.Run(name, func(t *testing.T) {
			r, p := kit.New(t, kit.Routing+"set interface mtu 68 wan", kit.Options{}), v4.Outbound()
			p.Options = c.options
			frame := p.UDP(packets.Pattern(200))
			out := kit.Decoded(t, r.Send("lan", frame), "wan")
			if whole := join(t, out, 68); !bytes.Equal(whole.Payload, frame[len(frame)-208:]) {
				t.Errorf("the payload became % x", whole.Payload)
			}
			for i, f := range out {
				want := c.later
				if i == 0 {
					want = frame[14+20 : len(frame)-208]
				}
				if got := f.Datagram[20 : len(f.Datagram)-len(f.Payload)]; !bytes.Equal(got, want) {
					t.Errorf("fragment %d has the options % x, want % x", i, got, want)
				}
			}
		})
	}
}

func TestFragmentsAreFragmentedFurther(t *testing.T) {
	r, frame := kit.New(t, kit.Routing, kit.Options{}), v4.Outbound().Sized(4000)
	var once [][]byte
	for _, f := range r.Send("lan", frame) {
		once = append(once, f.Bytes)
	}
	r.Run("set interface mtu 576 wan")
	whole, err := packets.Reassemble(kit.Decoded(t, r.Send("lan", once...), "wan"))
	if err != nil || !bytes.Equal(whole.Payload, frame[14+20:]) {
		t.Errorf("got %d bytes: %v", len(whole.Payload), err)
	}
}

// Its offset would run over into the flags.
func TestFragmentBeyondTheLongestDatagram(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 576 wan", kit.Options{})
	r.WantDropped("lan", packets.AsFragment(v4.Outbound().Sized(1500), 65000, false), "cannot be fragmented")
}

func TestNothingOvertakesFragments(t *testing.T) {
	for _, size := range []int{1, 7, 256} {
		r, random := kit.New(t, kit.Routing+"set interface mtu 576 wan", kit.Options{VectorSize: size}), rand.New(rand.NewPCG(1, 0))
		var frames [][]byte
		for id := range 600 {
			frames = append(frames, packets.Patched(v4.Outbound().Sized([]int{100, 100, 576, 1500}[random.IntN(4)]), 4, byte(id>>8), byte(id)))
		}
		out := kit.Decoded(t, r.Send("lan", frames...), "wan")
		for id, frame := range frames {
			n := 1 + slices.IndexFunc(out, func(p packets.Packet) bool { return !p.More })
			if whole := join(t, out[:n], 576); whole.ID != uint32(id) || whole.TTL != 63 || !bytes.Equal(whole.Payload, frame[14+20:]) {
				t.Fatalf("vectors of %d: in the place of packet %d came %d, with TTL %d", size, id, whole.ID, whole.TTL)
			}
			out = out[n:]
		}
	}
}

func TestOwnPacketsAreFragmented(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 1280 lan", kit.Options{})
	body := packets.Pattern(4000)
	for _, f := range kit.Families() {
		var ids [2]uint32
		for i := range ids {
			whole := join(t, kit.Decoded(t, r.Send("lan", f.ToRouter().ICMP(8<<8, 128<<8, body)), "lan"), 1280)
			if ids[i] = whole.ID; !bytes.Equal(whole.Payload[4:], body) || whole.TTL != 64 {
				t.Errorf("%s: the reply has %d bytes and TTL %d", f.Name, len(whole.Payload), whole.TTL)
			}
		}
		if ids[0] == ids[1] {
			t.Errorf("%s: two datagrams share the ID %d", f.Name, ids[0])
		}
	}
}

// The kit's audit shows that nothing leaks when a vector makes more pieces than there are buffers.
func TestMoreFragmentsThanBuffers(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 68 wan", kit.Options{})
	r.Send("lan", slices.Repeat([][]byte{v4.Outbound().Sized(9000)}, 256)...)
	if drops := r.Drops(); drops["no buffer for a fragment"] == 0 {
		t.Errorf("drops are %v", drops)
	}
	join(t, kit.Decoded(t, r.Send("lan", v4.Outbound().Sized(9000)), "wan"), 68)
}
