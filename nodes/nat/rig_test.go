package nat_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const (
	realms     = kit.Routing + "set conntrack limit 8000\nset interface nat44 in lan out wan\n"
	masquerade = "nat44 add interface address wan\n"
	fourInPool = "nat44 add address 192.0.2.8/30\n"
	webForward = "nat44 add static mapping tcp local 10.0.0.80 80 external wan 8080\n"
	ownAddress = "nat44 add static mapping local 10.0.0.9 external 192.0.2.99\n"
	openFilter = "firewall add permit from lan to wan\nfirewall add permit from wan to lan\n"
)

const (
	host, neighbor = "10.0.0.5:4000", "10.0.0.6:4000"
	far, farther   = "203.0.113.9:53", "203.0.113.10:3478"
	wan            = "198.18.0.1"
)

// Reasons for drops.
const (
	denied    = "denied"
	stray     = "invalid: belongs to no flow"
	straight  = "addressed straight to the inside"
	noPort    = "nat: no free port or session"
	noBlock   = "nat: no free port block"
	overQuota = "nat: subscriber is over its quota"
)

// box is a NAT under test.
type box struct {
	*kit.Router
	t *testing.T
}

func start(t *testing.T, config string, o kit.Options) *box {
	t.Helper()
	return &box{kit.New(t, realms+config, o), t}
}

func simple(t *testing.T, config string) *box {
	t.Helper()
	return start(t, config, kit.Options{})
}

func oneAndTwoWorkers(t *testing.T, config string, test func(b *box)) {
	t.Helper()
	for _, workers := range []int{1, 2} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(start(t, config, kit.Options{Workers: workers})) })
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// seen is a packet that has left, with sound checksums. An ICMP query has its identifier as both ports.
type seen struct {
	packets.Packet
	packets.IP
	frame []byte
}

func (s seen) from() netip.AddrPort { return s.IP.Src }
func (s seen) to() netip.AddrPort   { return s.IP.Dst }
func (s seen) back() packets.IP     { return s.Reversed() }
func (s seen) kind() [2]byte        { return [2]byte(s.Payload) }

func see(p packets.Packet) seen {
	var src, dst uint16
	switch {
	case p.Proto == layers.IPProtocolTCP || p.Proto == layers.IPProtocolUDP:
		src, dst = binary.BigEndian.Uint16(p.Payload), binary.BigEndian.Uint16(p.Payload[2:])
	case p.Proto == layers.IPProtocolICMPv4 && slices.Contains([]byte{0, 8, 13, 14}, p.Payload[0]):
		src = binary.BigEndian.Uint16(p.Payload[4:])
		dst = src
	}
	return seen{p, packets.IP{Src: netip.AddrPortFrom(p.Src, src), Dst: netip.AddrPortFrom(p.Dst, dst)}, framed(p.Datagram)}
}

func framed(datagram []byte) []byte {
	return slices.Concat([]byte{2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 9, 8, 0}, datagram)
}

// passAll sends frames, none of which may be dropped, and returns what leaves.
func (b *box) passAll(in, out string, frames ...[]byte) (all []seen) {
	b.t.Helper()
	sent := b.Send(in, frames...)
	if drops := b.Drops(); len(drops) > 0 || len(sent) != len(frames) {
		b.t.Fatalf("%d of %d packets passed; drops are %v", len(sent), len(frames), drops)
	}
	for _, p := range kit.Decoded(b.t, sent, out) {
		all = append(all, see(p))
	}
	return all
}

func (b *box) out(frame []byte) seen  { b.t.Helper(); return b.passAll("lan", "wan", frame)[0] }
func (b *box) in(frame []byte) seen   { b.t.Helper(); return b.passAll("wan", "lan", frame)[0] }
func (b *box) turn(frame []byte) seen { b.t.Helper(); return b.passAll("lan", "lan", frame)[0] }

// refused sends a frame, which must be dropped and answered with an ICMP error.
func (b *box) refused(in string, frame []byte, reason string, kind, code byte) seen {
	b.t.Helper()
	answer := see(kit.Only(b.t, b.Send(in, frame), in))
	b.WantDrops(map[string]uint64{reason: 1})
	equal(b.t, "type and code", answer.kind(), [2]byte{kind, code})
	equal(b.t, "the error's destination", answer.to().Addr(), netip.AddrFrom4([4]byte(frame[14+12:])))
	equal(b.t, "the quoted addresses and ports", [12]byte(answer.Payload[8+12:]), [12]byte(frame[14+12:]))
	return answer
}

func (b *box) wantEnds(s seen, from, to string) {
	b.t.Helper()
	if want := packets.Between(from, to); s.from() != want.Src || s.to() != want.Dst {
		b.t.Errorf("the packet goes from %v to %v, want %v to %v", s.from(), s.to(), want.Src, want.Dst)
	}
}

func (b *box) flows() int { return len(kit.Rows[struct{}](b.Router, "show flows")) }

func udp(from, to string) []byte { return packets.Between(from, to).UDP([]byte("hello")) }
func syn(from, to string) []byte { return tcp(packets.Between(from, to), "S", 0, 0) }

func tcp(p packets.IP, flags string, seq, ack uint32) []byte {
	return p.TCP(packets.Segment{Flags: flags, Seq: seq, Ack: ack, Window: 1000})
}

// query returns an ICMP query or its answer. The identifier is the source's port.
func query(p packets.IP, kind uint8) []byte {
	id := binary.BigEndian.AppendUint16(nil, p.Src.Port())
	return p.ICMP(layers.CreateICMPv4TypeCode(kind, 0), 0, append(id, packets.Pattern(14)...))
}

// errorAbout returns an ICMP error that is sent to a frame's source, and quotes all of it.
func errorAbout(frame []byte, from string, kind, code uint8) []byte {
	length := binary.BigEndian.Uint16(frame[14+2:])
	return errorQuoting(frame[14:14+length], from, kind, code)
}

func errorQuoting(quote []byte, from string, kind, code uint8) []byte {
	p := packets.Between(from, netip.AddrFrom4([4]byte(quote[12:])).String())
	return p.ICMP(layers.CreateICMPv4TypeCode(kind, code), 0, append([]byte{0, 0, 5, 0}, quote...))
}

// quoted decodes the whole packet that an error quotes, and checks its checksums.
func (b *box) quoted(s seen) seen {
	b.t.Helper()
	p, err := packets.Decode(framed(s.Payload[8:]))
	if err != nil {
		b.t.Fatalf("the quote: %v", err)
	}
	return see(p)
}

// connect makes a TCP connection from inside, in which each side's next number is 1, and returns its SYN.
func (b *box) connect(from, to string) seen {
	b.t.Helper()
	first := b.out(syn(from, to))
	b.wantEnds(b.in(tcp(first.back(), "SA", 0, 1)), to, from)
	equal(b.t, "the source of the ACK", b.out(tcp(packets.Between(from, to), "A", 1, 1)).from(), first.from())
	return first
}

// protocol makes the first packet of a flow, and the answer to it.
type protocol struct {
	name          string
	first, answer func(packets.IP) []byte
}

func protocols() []protocol {
	datagram := func(p packets.IP) []byte { return p.UDP([]byte("hello")) }
	return []protocol{
		{"udp", datagram, datagram},
		{"tcp", func(p packets.IP) []byte { return tcp(p, "S", 0, 0) }, func(p packets.IP) []byte { return tcp(p, "SA", 0, 1) }},
		{"echo", func(p packets.IP) []byte { return query(p, 8) }, func(p packets.IP) []byte { return query(p, 0) }},
		{"timestamp", func(p packets.IP) []byte { return query(p, 13) }, func(p packets.IP) []byte { return query(p, 14) }},
	}
}

func eachProtocol(t *testing.T, config string, test func(b *box, p protocol)) {
	t.Helper()
	for _, p := range protocols() {
		t.Run(p.name, func(t *testing.T) { oneAndTwoWorkers(t, config, func(b *box) { test(b, p) }) })
	}
}

// subscriber returns an endpoint of the nth inside host.
func subscriber(n, port int) string { return fmt.Sprintf("10.0.0.%d:%d", 10+n, port) }

// fromPorts returns datagrams from so many ports of the nth inside host.
func fromPorts(n, first, count int) (frames [][]byte) {
	for port := range count {
		frames = append(frames, udp(subscriber(n, first+port), far))
	}
	return frames
}
