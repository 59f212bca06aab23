package differential

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// side is where a packet comes from. Only the client, on lan, may start flows.
type side int

const (
	client side = iota
	server
)

func (s side) other() side    { return 1 - s }
func (s side) port() string   { return [...]string{"lan", "wan"}[s] }
func (s side) String() string { return [...]string{"client", "server"}[s] }

// ends is the addresses of one conversation, as the client's packets have them.
type ends struct{ packets.IP }

// endsOf gives each number a server of its own, so that conversations cannot meet.
func endsOf(family kit.Family, number int) ends {
	far := []byte{100, 64 + byte(number>>16), byte(number >> 8), byte(number)}
	if family.Six {
		far = append(netip.MustParseAddr(family.Far).AsSlice()[:12], far...)
	}
	addr, _ := netip.AddrFromSlice(far)
	return ends{packets.IP{Src: netip.AddrPortFrom(netip.MustParseAddr(family.Host), 40000), Dst: netip.AddrPortFrom(addr, 5000)}}
}

func (e ends) from(s side) packets.IP {
	if s == server {
		return e.Reversed().ToMAC(kit.WanMAC)
	}
	return e.ToMAC(kit.LanMAC)
}

// kind is what a packet is, as far as the differences care.
type kind string

const (
	tcp         kind = "TCP"
	datagram    kind = "datagram"
	query       kind = "ICMP query or answer"
	oldQuery    kind = "obsolete ICMP query"
	codedAnswer kind = "echo reply with a code"
	icmpError   kind = "ICMP error"
	otherICMP   kind = "other ICMP"
)

type packet struct {
	from    side
	kind    kind
	frame   []byte
	corrupt bool // its transport checksum is wrong
	packets.Segment
}

func (e ends) segment(from side, s packets.Segment) packet {
	return packet{from: from, kind: tcp, frame: e.from(from).TCP(s), Segment: s}
}

// corrupted returns the packet with one bit of its transport checksum changed.
func (p packet) corrupted() packet {
	at := map[kind]int{tcp: 16, datagram: 6, query: 2, icmpError: 2}[p.kind] + headerLength(p.frame)
	p.frame, p.corrupt = packets.Patched(p.frame, at, p.frame[14+at]^0x10), true
	return p
}

func headerLength(frame []byte) int {
	if frame[14]>>4 == 6 {
		return 40
	}
	return 20
}

func (p packet) has(flag string) bool { return strings.Contains(p.Flags, flag) }

// is reports whether, of SYN, FIN, RST and ACK, a segment has just these, written in that order.
func (p packet) is(flags string) bool {
	var has string
	for _, flag := range []string{"S", "F", "R", "A"} {
		if p.has(flag) {
			has += flag
		}
	}
	return p.kind == tcp && has == flags
}

func (p packet) end() uint32 {
	return p.Seq + uint32(p.Data+strings.Count(p.Flags, "S")+strings.Count(p.Flags, "F"))
}

func (p packet) String() string {
	text := fmt.Sprintf("%s %s % x", p.from, p.kind, p.frame[14+headerLength(p.frame):][:8])
	if p.kind == tcp {
		text = fmt.Sprintf("%s %-4s seq %d+%d ack %d window %d", p.from, p.Flags, p.Seq, p.Data, p.Ack, p.Window)
		for _, o := range p.Options {
			text += fmt.Sprintf(" %d:%x", o.OptionType, o.OptionData)
		}
	}
	if p.corrupt {
		text += " corrupt"
	}
	return text
}

func before(a, b uint32) bool { return int32(a-b) < 0 }

func option(kind layers.TCPOptionKind, data ...byte) layers.TCPOption {
	return layers.TCPOption{OptionType: kind, OptionData: data}
}

func sack(left, right uint32) layers.TCPOption {
	return option(layers.TCPOptionKindSACK, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, left), right)...)
}
