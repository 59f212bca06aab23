package checksum_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/nodes/iface"
	"weft/test/kit"
	"weft/test/packets"
)

func decode(t *testing.T, frame []byte) packets.Packet {
	t.Helper()
	p, err := packets.Decode(frame)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// withChecksum returns a copy of a sound frame with another transport checksum.
func withChecksum(t *testing.T, frame []byte, sum func(packets.Packet) uint16) []byte {
	t.Helper()
	frame = bytes.Clone(frame)
	p := decode(t, frame)
	at := map[layers.IPProtocol]int{layers.IPProtocolTCP: 16, layers.IPProtocolUDP: 6, layers.IPProtocolICMPv4: 2, layers.IPProtocolICMPv6: 2}
	binary.BigEndian.PutUint16(p.Payload[at[p.Proto]:], sum(p))
	return frame
}

func partial(p packets.Packet) uint16 { return ^packets.Checksum(p.PseudoHeader()) }
func wrong(packets.Packet) uint16     { return 0xbad }
func none(packets.Packet) uint16      { return 0 }

// transport forwards a frame, and returns what follows its fixed IP header, without checking that.
func transport(t *testing.T, r *kit.Router, frame []byte) []byte {
	t.Helper()
	out := r.Send("lan", frame)
	if len(out) != 1 || out[0].Interface != "wan" {
		t.Fatalf("%d frames were sent; drops: %v", len(out), r.Drops())
	}
	return afterHeader(out[0].Bytes)
}

func afterHeader(frame []byte) []byte {
	if frame[14]>>4 == 6 {
		return frame[14+40:]
	}
	return frame[14+20:][:binary.BigEndian.Uint16(frame[14+2:])-20]
}

func offloading(t *testing.T, config string) *kit.Router {
	t.Helper()
	r := kit.New(t, config, kit.Options{})
	r.Alter("lan", func(i *iface.Info) { i.PartialChecksums = true })
	return r
}

func TestFinish(t *testing.T) {
	// With verifying on, since that must come second.
	r := offloading(t, kit.Routing+"set interface checksums lan verify")
	for _, f := range kit.Families() {
		p := f.Outbound()
		for _, frame := range [][]byte{p.UDP(nil), p.Sized(1001), p.TCP(packets.Segment{Flags: "S"}), p.TCP(packets.Segment{Flags: "A", Data: 999})} {
			for _, in := range [][]byte{frame, withChecksum(t, frame, partial)} {
				if got := transport(t, r, append(bytes.Clone(in), "padding"...)); !bytes.Equal(got, afterHeader(frame)) {
					t.Errorf("%s: got % .20x, want % .20x", f.Name, got, afterHeader(frame))
				}
			}
		}
	}
}

func TestFinishLeavesTheRestAlone(t *testing.T) {
	r, plain := offloading(t, kit.Routing), kit.New(t, kit.Routing, kit.Options{})
	for _, f := range kit.Families() {
		frame := f.Outbound().Sized(200)
		for name, c := range map[string]struct {
			router *kit.Router
			frame  []byte
		}{
			"a wrong checksum":         {r, withChecksum(t, frame, wrong)},
			"no checksum":              {r, withChecksum(t, frame, none)},
			"a fragment":               {r, packets.AsFragment(withChecksum(t, frame, partial), 0, true)},
			"a device with no offload": {plain, withChecksum(t, frame, partial)},
		} {
			if got := transport(t, c.router, c.frame); !bytes.Equal(got, afterHeader(c.frame)) {
				t.Errorf("%s, %s: the header became % .16x", f.Name, name, got)
			}
		}
	}
}

func TestFinishedUDPChecksumIsNeverZero(t *testing.T) {
	r := offloading(t, kit.Routing)
	for _, f := range kit.Families() {
		// A payload that is the checksum of the rest makes the sum zero.
		rest := decode(t, f.Outbound().UDP([]byte{0, 0})).Payload[6:8]
		if got := transport(t, r, withChecksum(t, f.Outbound().UDP(rest), partial)); got[6]&got[7] != 0xff {
			t.Errorf("%s: the checksum is % x, want ff ff", f.Name, got[6:8])
		}
	}
}

func TestVerify(t *testing.T) {
	for _, f := range kit.Families() {
		t.Run(f.Name, func(t *testing.T) {
			r, p := kit.New(t, kit.Routing+"set interface checksums lan verify", kit.Options{}), f.Outbound()
			for _, frame := range [][]byte{p.Sized(101), p.TCP(packets.Segment{Flags: "S"}), p.Echo(1)} {
				bad := withChecksum(t, frame, wrong)
				kit.Only(t, r.Send("lan", frame), "wan")
				r.WantDropped("lan", bad, "bad transport checksum")
				transport(t, r, packets.AsFragment(bad, 0, true)) // its sum covers bytes that are not here
				if len(r.Send("wan", bad)) != 1 {
					t.Error("wan verifies too")
				}
			}
			if unsummed := withChecksum(t, p.UDP(nil), none); f.Six {
				r.WantDropped("lan", unsummed, "bad transport checksum")
			} else {
				transport(t, r, unsummed)
			}
			r.Run("set interface checksums lan ignore")
			transport(t, r, withChecksum(t, p.UDP(nil), wrong))
		})
	}
}
