package offload

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"golang.org/x/sys/unix"

	"weft/test/packets"
)

func header(kind uint8, segment, sumStart, sumOffset int) *Header {
	h := &Header{0, kind}
	if sumStart > 0 {
		h[0] = unix.VIRTIO_NET_HDR_F_NEEDS_CSUM
	}
	for i, value := range []int{segment, sumStart, sumOffset} {
		binary.LittleEndian.PutUint16(h[4+2*i:], uint16(value))
	}
	return h
}

func pieces(c *Cutter) (all [][]byte) {
	for c.Len() > 0 {
		all = append(all, make([]byte, c.Len()))
		c.Cut(all[len(all)-1])
	}
	return all
}

func ends() []packets.IP {
	return []packets.IP{packets.Between("10.0.0.2:4000", "198.18.0.2:80"), packets.Between("[2001:db8:1::2]:4000", "[2001:db8:2::2]:80")}
}

// numbered gives an IPv4 frame the identifier of a later piece.
func numbered(frame []byte, later int) []byte {
	if frame[14]>>4 == 6 {
		return frame
	}
	return packets.Patched(frame, 4, binary.BigEndian.AppendUint16(nil, binary.BigEndian.Uint16(frame[18:])+uint16(later))...)
}

// wrappings returns the ways in which a frame can be carried, as the piece with so many before it.
func wrappings() []func(frame []byte, earlier int) []byte {
	all := []func([]byte, int) []byte{
		func(frame []byte, _ int) []byte { return frame },
		func(frame []byte, _ int) []byte { return slices.Concat(frame[:12], []byte{0x81, 0, 0, 7}, frame[12:]) },
	}
	for _, outer := range ends() {
		all = append(all, func(frame []byte, earlier int) []byte {
			return numbered(outer.UDP(slices.Concat([]byte{8, 0, 0, 0, 0, 0, 1, 0}, frame)), earlier)
		}, func(frame []byte, earlier int) []byte {
			gre := &layers.GRE{ChecksumPresent: true, Protocol: layers.EthernetType(binary.BigEndian.Uint16(frame[12:]))}
			return numbered(outer.Frame(layers.IPProtocolGRE, gre, gopacket.Payload(frame[14:])), earlier)
		})
	}
	return all
}

// The twin builds each piece as a packet of its own.
func TestPiecesAreThePacketsThatWereMerged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		inner, wrap, tcp := ends()[random.IntN(2)], wrappings()[random.IntN(len(wrappings()))], random.IntN(2) == 0
		segment, seq := 100+random.IntN(1400), random.Uint32()
		data := packets.Pattern(segment*random.IntN(6) + 20 + random.IntN(segment-19))
		build := func(from, to int) []byte {
			frame := inner.UDP(data[from:to])
			if last := to == len(data); tcp {
				h := &layers.TCP{SrcPort: 1, DstPort: 2, Seq: seq + uint32(from), ACK: true, CWR: from == 0, FIN: last, PSH: last}
				frame = inner.Frame(layers.IPProtocolTCP, h, gopacket.Payload(data[from:to]))
			}
			return wrap(numbered(frame, from/segment), from/segment)
		}
		var want [][]byte
		for from := 0; from < len(data); from += segment {
			want = append(want, build(from, min(from+segment, len(data))))
		}
		super := build(0, len(data))
		h := header(unix.VIRTIO_NET_HDR_GSO_UDP_L4, segment, len(super)-len(data)-8, 6)
		if tcp {
			h = header(unix.VIRTIO_NET_HDR_GSO_TCPV4|unix.VIRTIO_NET_HDR_GSO_ECN, segment, len(super)-len(data)-20, 16)
		}
		var c Cutter
		if !c.Start(h, super) || !slices.EqualFunc(pieces(&c), want, bytes.Equal) {
			t.Fatalf("% x, of %d bytes, is not cut rightly at %d", super[:len(super)-len(data)], len(super), segment)
		}
	}
}

func TestChecksumsAreFinished(t *testing.T) {
	for _, p := range ends() {
		want := p.UDP(packets.Pattern(101))
		decoded, _ := packets.Decode(want)
		frame, l4 := bytes.Clone(want), len(want)-len(decoded.Payload)
		binary.BigEndian.PutUint16(frame[l4+6:], ^packets.Checksum(decoded.PseudoHeader()))
		if !header(0, 0, l4, 6).Finish(frame) || !bytes.Equal(frame, want) {
			t.Errorf("the checksum is %x, want %x", frame[l4+6:][:2], want[l4+6:][:2])
		}
	}
	// RFC 3720 §B.4 gives the CRC of 32 zeros.
	if frame := make([]byte, 34+32); !header(0, 0, 34, 8).Finish(frame) || !bytes.Equal(frame[34+8:][:4], []byte{0xaa, 0x36, 0x91, 0x8a}) {
		t.Errorf("SCTP's checksum is % x", frame[34+8:][:4])
	}
}

func TestDamagedFramesAreRefusedOrCutWithinBounds(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(3, 4)), 0
	for range 30_000 {
		frame := wrappings()[random.IntN(len(wrappings()))](ends()[random.IntN(2)].TCP(packets.Segment{Flags: "A", Data: 90}), 0)
		h := header(uint8(random.IntN(6)), random.IntN(50), []int{0, len(frame) - 110, random.IntN(300)}[random.IntN(3)], random.IntN(20))
		frame = slices.Clip(packets.Damaged(random, frame))
		if c := (Cutter{}); c.Start(h, frame) {
			accepted++
			if all := pieces(&c); len(slices.Concat(all...))-(len(all)-1)*c.payload != len(frame) {
				t.Fatalf("the pieces of % x do not add up", frame)
			}
		}
		h.Finish(frame)
	}
	if accepted < 1000 {
		t.Errorf("only %d frames were cut", accepted)
	}
}
