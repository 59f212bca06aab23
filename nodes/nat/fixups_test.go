package nat_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

func offering(p packets.IP, flags string, ack uint32, pads int, mss uint16) []byte {
	options := make([]layers.TCPOption, pads, pads+1)
	for i := range options {
		options[i].OptionType = layers.TCPOptionKindNop
	}
	options = append(options, layers.TCPOption{OptionType: layers.TCPOptionKindMSS, OptionData: binary.BigEndian.AppendUint16(nil, mss)})
	return p.TCP(packets.Segment{Flags: flags, Ack: ack, Window: 1000, Options: options})
}

func TestMSSClamping(t *testing.T) {
	b := simple(t, masquerade+"set interface mtu 1400 wan\n")
	for n, c := range []struct {
		setting       string
		offered, want uint16
	}{{"mtu", 1460, 1360}, {"mtu", 1360, 1360}, {"mtu", 536, 536}, {"1200", 1460, 1200}, {"off", 8960, 8960}} {
		b.Run("set nat44 mss-clamping " + c.setting)
		for pads := range 4 { // at an odd offset too
			sent := b.out(offering(packets.Between(subscriber(n, 1+pads), far), "S", 0, pads, c.offered))
			answer := b.in(offering(sent.back(), "SA", 1, pads, c.offered))
			for _, s := range []seen{sent, answer} {
				equal(t, fmt.Sprint("MSS for ", c), binary.BigEndian.Uint16(s.Payload[22+pads:]), c.want)
			}
		}
	}
}

func TestUDPChecksumOfZero(t *testing.T) {
	b := simple(t, masquerade)
	sent := b.out(packets.Patched(udp(host, far), 26, 0, 0))
	arrived := b.in(packets.Patched(sent.back().UDP(nil), 26, 0, 0))
	quote := b.quoted(b.in(errorAbout(sent.frame, far, 3, 3)))
	for _, s := range []seen{sent, arrived, quote} {
		equal(t, "a checksum that was left out", [2]byte(s.Payload[6:]), [2]byte{})
	}
	// A payload that holds the checksum makes the sum come out as zero.
	p := packets.Between(host, far)
	p.DontFragment = true
	frame := p.UDP(b.out(p.UDP([]byte{0, 0})).Payload[6:8])
	for _, count := range []int{1, 16} {
		for _, s := range b.passAll("lan", "wan", repeated(frame, count)...) {
			equal(t, "a checksum that comes out as zero", [2]byte(s.Payload[6:]), [2]byte{0xff, 0xff})
		}
	}
}

func repeated(frame []byte, count int) (frames [][]byte) {
	for range count {
		frames = append(frames, frame)
	}
	return frames
}

func recordingRoute(p packets.IP) packets.IP {
	p.Options = []layers.IPv4Option{{OptionType: 7, OptionLength: 11, OptionData: []byte{8, 10, 0, 0, 2, 0, 0, 0, 0}}, {OptionType: 1}}
	return p
}

func TestRecordedRoutesAreErased(t *testing.T) {
	b := simple(t, masquerade)
	sent := b.out(recordingRoute(packets.Between(host, far)).UDP(nil))
	arrived := b.in(recordingRoute(sent.back()).UDP(nil))
	for _, s := range []seen{sent, b.quoted(b.out(errorAbout(arrived.frame, host, 3, 3)))} {
		equal(t, "options", string(s.Datagram[20:32]), string(bytes.Repeat([]byte{1}, 12)))
	}
}

func TestIdentifiersOfDifferentHostsDoNotCollide(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		var frames [][]byte
		for i := range 1000 { // all have one identifier
			frames = append(frames, packets.Between(subscriber(i%20, 4000), far).Sized(100))
		}
		ids := map[uint32]bool{}
		for _, s := range b.passAll("lan", "wan", frames...) {
			ids[s.ID] = true
		}
		equal(b.t, "identifiers", len(ids), len(frames))
	})
}
