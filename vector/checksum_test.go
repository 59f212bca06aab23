package vector

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"weft/test/packets"
)

var (
	flow4 = packets.Between("10.0.0.2:1234", "198.18.0.9:53")
	flow6 = packets.Between("[2001:db8::2]:1234", "[2001:db8:9::9]:53")
)

// enRoute gives an IPv6 frame a segment routing header, and sends it by way of another address.
func enRoute(frame []byte) []byte {
	const l3, l4 = EthernetLen, EthernetLen + IP6Len
	waypoint := netip.MustParseAddr("2001:db8:5::5").As16()
	routing := slices.Concat([]byte{frame[l3+6], 4, 4, 1, 1, 0, 0, 0}, frame[l3+IP6Dst:l4], waypoint[:])
	frame = slices.Concat(frame[:l4], routing, frame[l4:])
	h := (*IP6)(frame[l3:])
	h[6], *h.Dst() = ProtoRouting, waypoint
	binary.BigEndian.PutUint16(h[4:], uint16(len(frame)-l4))
	return frame
}

// withSurplus makes an IPv4 packet longer than its UDP datagram.
func withSurplus(frame []byte) []byte {
	frame = append(frame, 1, 2, 3)
	(*IP4)(frame[EthernetLen:]).SetLength(len(frame) - EthernetLen)
	return frame
}

// soundFrames have checksums that gopacket computed.
func soundFrames() map[string][]byte {
	odd, segment := randomBytes(seeded(), 333), packets.Segment{Flags: "A", Seq: 1, Data: 101}
	return map[string][]byte{
		"udp4": flow4.UDP(odd), "tcp4": flow4.TCP(segment), "icmp4": flow4.Echo(1),
		"udp6": flow6.UDP(odd), "tcp6": flow6.TCP(segment), "icmp6": flow6.Echo(1),
		"udp4 padded to 60 bytes":    flow4.UDP([]byte{1}),
		"udp4 with bytes after it":   withSurplus(flow4.UDP(odd)),
		"udp6 with a routing header": enRoute(flow6.UDP(odd)),
		"tcp6 with a routing header": enRoute(flow6.TCP(segment)),
	}
}

func TestChecksumValidAgreesWithGopacket(t *testing.T) {
	for name, frame := range soundFrames() {
		v := parsed(t, frame)
		if !v.ChecksumValid(0) {
			t.Errorf("%s: a right checksum is refused", name)
		}
		if v.Segment(0)[8] ^= 0x10; v.ChecksumValid(0) {
			t.Errorf("%s: a changed byte goes unnoticed", name)
		}
	}
}

func TestChecksumsThatCannotBeChecked(t *testing.T) {
	for _, c := range []struct {
		name   string
		flow   packets.IP
		change func(*Vector)
		valid  bool
	}{
		{"left out in IPv4", flow4, func(v *Vector) { clear(v.UDP(0)[UDPChecksum:]) }, true},
		{"left out in IPv6", flow6, func(v *Vector) { clear(v.UDP(0)[UDPChecksum:]) }, false},
		{"cut by a capture", flow4, func(v *Vector) { v.Cut[0] = 1 }, true},
		{"a first fragment", flow4, func(v *Vector) { v.Flags[0] |= Fragment }, true},
		{"ends inside the field", flow6, func(v *Vector) { v.End[0] = v.L4[0] + 7 }, true},
		{"another protocol", flow4, func(v *Vector) { v.Proto[0] = ProtoSCTP }, true},
		{"a UDP length past the packet", flow4, func(v *Vector) { v.UDP(0)[4] = 0xff }, false},
		{"a UDP length of nothing", flow4, func(v *Vector) { clear(v.UDP(0)[4:6]) }, false},
	} {
		v := parsed(t, c.flow.UDP([]byte("data")))
		v.Segment(0)[UDPLen]++
		if c.change(v); v.ChecksumValid(0) != c.valid {
			t.Errorf("%s: valid is %v", c.name, !c.valid)
		}
	}
}

func TestFinishChecksum(t *testing.T) {
	for name, frame := range soundFrames() {
		v := parsed(t, frame)
		check := func(what string, want []byte) {
			t.Helper()
			if v.FinishChecksum(0); !bytes.Equal(v.Frame(0), want) {
				t.Errorf("%s: %s checksum became %x", name, what, v.checksumField(0))
			}
		}
		sound := frame[:v.End[0]]
		check("a finished", sound)
		v.checksumField(0)[0]++
		check("a wrong", bytes.Clone(v.Frame(0)))
		if HasPorts(v.Proto[0]) {
			binary.LittleEndian.PutUint16(v.checksumField(0), v.PseudoHeader(0).Fold())
			check("an unfinished", sound)
		}
	}
}

func TestFinishChecksumNeverSendsAZeroInUDP(t *testing.T) {
	v := parsed(t, flow6.UDP([]byte{0, 0}))
	copy(v.Segment(0)[UDPLen:], v.checksumField(0)) // which makes the checksum come out as zero
	binary.LittleEndian.PutUint16(v.checksumField(0), v.PseudoHeader(0).Fold())
	if v.FinishChecksum(0); !bytes.Equal(v.checksumField(0), []byte{0xff, 0xff}) || !v.ChecksumValid(0) {
		t.Errorf("the checksum is %x", v.checksumField(0))
	}
}

func TestFillMatchesGopacket(t *testing.T) {
	var four IP4
	four.Fill(flow4.Src.Addr(), flow4.Dst.Addr(), ProtoUDP, 64, 7, UDPLen)
	if want := flow4.UDP(nil)[EthernetLen:][:IP4Len]; !bytes.Equal(four[:], want) || !four.Sum().Valid() {
		t.Errorf("got %x, want %x", four, want)
	}
	var six IP6
	var tcp TCP
	six.Fill(flow6.Src.Addr(), flow6.Dst.Addr(), ProtoTCP, 64, TCPLen)
	tcp.Fill(1234, 53, 5, 6, RST|ACK)
	PseudoHeader(six[:], ProtoTCP, TCPLen).Seal(tcp[:], TCPChecksum)
	got, want := slices.Concat(six[:], tcp[:]), flow6.TCP(packets.Segment{Flags: "RA", Seq: 5, Ack: 6})[EthernetLen:]
	if !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

// Every identifier gives another checksum, so this meets every value that one can have.
func TestDecrementTTLEqualsSummingAgain(t *testing.T) {
	for _, ttl := range []uint8{1, 2, 64, 255} {
		for id := range 1 << 16 {
			var got, want IP4
			got.Fill(flow4.Src.Addr(), flow4.Dst.Addr(), ProtoUDP, ttl, uint16(id), 0)
			want = got
			want[8], want[10], want[11] = ttl-1, 0, 0
			binary.BigEndian.PutUint16(want[10:], ^rfc1071(want[:]))
			otherZero := got
			if got[10]|got[11] == 0 { // some senders write it so
				otherZero[10], otherZero[11] = 0xff, 0xff
			}
			got.DecrementTTL()
			if otherZero.DecrementTTL(); got != want || otherZero != want {
				t.Fatalf("got %x and %x, want %x", got, otherZero, want)
			}
		}
	}
}

func TestChecksumsDoNotAllocate(t *testing.T) {
	for name, frame := range soundFrames() {
		v := parsed(t, frame)
		if n := testing.AllocsPerRun(10, func() { v.FinishChecksum(0); v.ChecksumValid(0) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
