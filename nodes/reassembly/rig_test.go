package reassembly_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const (
	stateful = "set conntrack limit 1000\nfirewall add permit from lan dport 0\n"

	malformed   = "malformed fragment"
	duplicate   = "duplicate fragment"
	overlapping = "overlapping fragments"
	tooMany     = "too many fragments in a datagram"
	timedOut    = "datagram was not completed in time"
	evicted     = "datagram made way for newer ones"
)

type drops = map[string]uint64

type gateway struct {
	*kit.Router
	kit.Family
	t *testing.T
}

func bothVersions(t *testing.T, config string, o kit.Options, test func(g gateway)) {
	t.Helper()
	for _, f := range kit.Families() {
		t.Run(f.Name, func(t *testing.T) { test(gateway{kit.New(t, kit.Routing+config, o), f, t}) })
	}
}

// datagram is a packet to cut up.
type datagram struct {
	headers []byte // Ethernet and IP
	data    []byte
	id      uint16
}

func datagramOf(frame []byte, id int) datagram {
	length := 40
	if frame[14]>>4 == 4 {
		length, frame = 4*int(frame[14]&15), frame[:14+int(binary.BigEndian.Uint16(frame[14+2:]))] // without padding
	}
	return datagram{frame[:14+length], frame[14+length:], uint16(id)}
}

// udp returns a datagram from lan with so much after its IP header.
func (g gateway) udp(length, id int) datagram {
	return datagramOf(g.Outbound().UDP(packets.Pattern(length-8)), id)
}

// piece returns a fragment. It may reach past the end of the data.
func (d datagram) piece(from, to int, more bool) []byte {
	frame := slices.Concat(d.headers, make([]byte, to-from))
	copy(frame[len(d.headers):], d.data[min(from, len(d.data)):])
	if frame[14]>>4 == 6 {
		binary.BigEndian.PutUint16(frame[14+4:], uint16(to-from))
		return packets.Patched(packets.AsFragment(frame, from, more), 46, byte(d.id>>8), byte(d.id))
	}
	length := len(frame) - 14
	return packets.Patched(packets.AsFragment(frame, from, more), 2, byte(length>>8), byte(length), byte(d.id>>8), byte(d.id))
}

// cut returns fragments with so much data in each.
func (d datagram) cut(size int) (frames [][]byte) {
	for from := 0; from < len(d.data); from += size {
		frames = append(frames, d.piece(from, min(from+size, len(d.data)), from+size < len(d.data)))
	}
	return frames
}

// padded adds an extension header of a length before the fragment header.
func padded(frame []byte, length int) []byte {
	return packets.Extended(frame, layers.IPProtocolIPv6Destination, make([]byte, length-2)...)
}

// wantWhole checks that what left is the datagram, and returns its fragments.
func (g gateway) wantWhole(sent []kit.Frame, out string, d datagram) []packets.Packet {
	g.t.Helper()
	fragments := kit.Decoded(g.t, sent, out)
	whole, err := packets.Reassemble(fragments)
	if err != nil || !bytes.Equal(whole.Payload, d.data) || whole.ID != uint32(d.id) {
		g.t.Fatalf("datagram %d of %d bytes left as %d of %d: %v; dropped: %v", d.id, len(d.data), whole.ID, len(whole.Payload), err, g.Drops())
	}
	return fragments
}

// wantForwarded checks that the fragments left as they came, but for the TTL.
func (g gateway) wantForwarded(sent []kit.Frame, fragments [][]byte) {
	g.t.Helper()
	if len(sent) != len(fragments) {
		g.t.Fatalf("%d fragments left, want %d; dropped: %v", len(sent), len(fragments), g.Drops())
	}
	for i, got := range kit.Decoded(g.t, sent, "wan") {
		if want := packets.Patched(fragments[i], map[bool]int{false: 8, true: 7}[g.Six], 63)[14:]; !bytes.Equal(got.Datagram, want) {
			g.t.Fatalf("fragment %d has %d bytes, want %d:\n% .60x\n% .60x", i, len(got.Datagram), len(want), got.Datagram, want)
		}
	}
}

func (g gateway) wantNothing(sent []kit.Frame) {
	g.t.Helper()
	if len(sent) > 0 {
		g.t.Errorf("%d frames left, the first by %s", len(sent), sent[0].Interface)
	}
}
