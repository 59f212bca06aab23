package vector

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/packets"
)

func TestQuote(t *testing.T) {
	datagram := func(frame []byte) []byte { return frame[EthernetLen:] }
	changed := func(packet []byte, at int, value byte) []byte {
		packet = bytes.Clone(packet)
		packet[at] = value
		return packet
	}
	optioned := flow4
	optioned.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
	data := make([]byte, 500)
	four, six := datagram(flow4.UDP(data)), datagram(flow6.UDP(data))
	for _, c := range []struct {
		name   string
		flow   packets.IP
		quoted []byte
		needed int // bytes of the quote, or 0 if no number will do
	}{
		{"IPv4", flow4, four, 28},
		{"IPv4 options", flow4, datagram(optioned.UDP(data)), 32},
		{"IPv4 first fragment", flow4, changed(four, 6, 0x20), 28},
		{"IPv4 later fragment", flow4, changed(four, 7, 1), 0},
		{"IPv4 header length too small", flow4, changed(four, 0, 0x44), 0},
		{"IPv6 in IPv4", flow4, six, 0},
		{"IPv6", flow6, six, 48},
		{"IPv6 extension", flow6, slices.Concat(changed(six[:IP6Len], 6, ProtoDestination), extension(8, ProtoUDP), six[IP6Len:]), 56},
		{"IPv6 later fragment", flow6, chain(ProtoFragment, extension(8, ProtoUDP, 0, 0, 8), data), 0},
		{"IPv4 in IPv6", flow6, four, 0},
	} {
		v := parsed(t, c.flow.Reversed().ICMP(3<<8, 1<<8, slices.Concat(make([]byte, 4), c.quoted)))
		for length := range ICMPLen + 100 {
			v.End[0] = v.L4[0] + uint32(length)
			q, ok := v.Quote(0)
			if want := c.needed > 0 && length >= ICMPLen+c.needed; ok != want {
				t.Fatalf("%s: a message of %d bytes gives %v", c.name, length, ok)
			}
			if ok && (!bytes.Equal(q.Src, c.flow.Src.Addr().AsSlice()) || !bytes.Equal(q.Dst, c.flow.Dst.Addr().AsSlice()) ||
				q.Proto != ProtoUDP || (*UDP)(q.Transport).SrcPort() != 1234 || (*UDP)(q.Transport).DstPort() != 53) {
				t.Fatalf("%s: got %+v", c.name, q)
			}
		}
	}
}

func TestTransportWhole(t *testing.T) {
	tcp, udp := flow4.TCP(packets.Segment{Data: 20}), flow6.UDP(make([]byte, 8))
	for _, c := range []struct {
		name         string
		frame        []byte
		at           int // a byte of the header to set, unless 0
		value        byte
		present, cut uint32
		whole        bool
	}{
		{"TCP", tcp, 0, 0, 20, 0, true},
		{"TCP short", tcp, 0, 0, 19, 21, false},
		{"TCP offset too small", tcp, 12, 4 << 4, 40, 0, false},
		{"TCP offset past the end", tcp, 12, 11 << 4, 40, 0, false},
		{"TCP options cut by a capture", tcp, 12, 10 << 4, 20, 20, true},
		{"UDP", udp, 0, 0, 16, 0, true},
		{"UDP cut by a capture", udp, 0, 0, 8, 8, true},
		{"UDP short", udp, 0, 0, 7, 9, false},
		{"UDP length too small", udp, 5, 7, 16, 0, false},
		{"UDP length past the end", udp, 5, 17, 16, 0, false},
		{"ICMP", flow6.Echo(1), 0, 0, 8, 0, true},
		{"ICMP short", flow4.Echo(1), 0, 0, 7, 0, false},
		{"any other protocol", flow4.Frame(layers.IPProtocolGRE), 0, 0, 0, 0, true},
	} {
		v := parsed(t, c.frame)
		if c.at > 0 {
			v.Segment(0)[c.at] = c.value
		}
		if v.End[0], v.Cut[0] = v.L4[0]+c.present, c.cut; v.TransportWhole(0) != c.whole {
			t.Errorf("%s: whole is %v", c.name, !c.whole)
		}
	}
}

func TestIsError(t *testing.T) {
	for kind := range 256 {
		h := ICMP{uint8(kind)}
		if h.IsError(0) != slices.Contains([]int{3, 4, 5, 11, 12}, kind) || h.IsError(Six) != (kind < 128) {
			t.Errorf("type %d: %v in IPv4, %v in IPv6", kind, h.IsError(0), h.IsError(Six))
		}
	}
}
