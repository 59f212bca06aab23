package property

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const tcp, udp, echo = layers.IPProtocolTCP, layers.IPProtocolUDP, layers.IPProtocolICMPv4

// host is one end of a conversation. It answers to what it has heard, so it follows NAT and cookies.
type host struct {
	packets.IP
	in       string
	seq, ack uint32
	heard    []byte // the last frame
}

type conversation struct {
	proto  layers.IPProtocol
	hosts  [2]host // the client, then the server
	script []turn
}

// turn is a packet in a script. Only TCP has flags.
type turn struct {
	side  int
	flags string
}

// script parses turns such as ">S <SA", where > is the client's.
func script(text string) (turns []turn) {
	for word := range strings.FieldsSeq(text) {
		turns = append(turns, turn{strings.IndexByte("><", word[0]), word[1:]})
	}
	return turns
}

// newConversation draws from few addresses and ports, so that tuples are used again.
func (g *generator) newConversation() *conversation {
	f := kit.Families()[g.IntN(3)/2]
	inside, outside := nth(f.Host, g.IntN(6)), nth(f.Far, g.IntN(3))
	c := &conversation{proto: pick(g, tcp, tcp, tcp, udp, udp, echo)}
	client, server, port := inside, outside, pick[uint16](g, web, web, web, web, shell, shell, proxied, telnet, discard, asymmetric, muted)
	from, to, dialled := "lan", "wan", outside
	switch kind := g.IntN(16); {
	case kind < 3:
		from, to, client, server, dialled = "wan", "lan", outside, inside, inside
		if g.nat && !f.Six && kind > 0 {
			server, dialled = nth(f.Host, 0), nth(f.Wan, 0)
		}
	case kind == 3 && g.nat && !f.Six: // a hairpin
		to, client, server, dialled = "lan", nth(f.Host, 1+g.IntN(5)), nth(f.Host, 0), nth(f.Wan, 0)
	case kind == 4:
		dialled = nth(pick(g, f.Lan, map[bool]string{false: "192.0.2.1", true: "2001:db8:dead::1"}[f.Six]), 0)
	}
	source := netip.AddrPortFrom(client, uint16(5000+g.IntN(4)))
	if c.proto == echo { // its identifier stands in for the ports
		port = source.Port()
	}
	c.hosts = [2]host{
		{IP: packets.IP{Src: source, Dst: netip.AddrPortFrom(dialled, port)}, in: from, seq: g.Uint32()},
		{IP: packets.IP{Src: netip.AddrPortFrom(server, port), Dst: source}, in: to, seq: pick(g, g.Uint32(), 1<<32-2000)},
	}
	switch {
	case c.proto != tcp:
		c.script = script(pick(g, "> <", "> <", "> > < <", "> < > <", "< > <", ">"))
	case port == proxied && g.proxies:
		c.script = script(pick(g, ">S >A <SA", ">S >A <SA", ">S >S >A >A <SA <SA", ">S >A <RA"))
	default:
		c.script = script(pick(g, ">S <SA >A", ">S <SA >A", ">S <SA >A", ">S >S <SA <SA >A", ">S <S >SA <SA", ">S <RA >S <SA >A", ">A <A"))
	}
	return c
}

func (g *generator) ending(c *conversation) []turn {
	if c.proto != tcp {
		return nil
	}
	return script(pick(g, ">FA <A <FA >A", "<FA >FA <A >A", ">R <A", "<RA >A", ">FA <FA >A >S <SA >A", ">R >S <SA >A", ">S <SA >A", ""))
}

func nth(first string, n int) netip.Addr {
	addr := netip.MustParseAddr(first)
	for range n {
		addr = addr.Next()
	}
	return addr
}

func (c *conversation) String() string {
	return fmt.Sprint(c.proto, " ", c.hosts[0].Src, " to ", c.hosts[1].Src)
}

// frame returns a turn's packet, with so many bytes of data.
func (c *conversation) frame(t turn, data int) []byte {
	h := &c.hosts[t.side]
	switch c.proto {
	case udp:
		return h.UDP(packets.Pattern(data))
	case echo:
		body := append(binary.BigEndian.AppendUint16(nil, h.Dst.Port()), packets.Pattern(2+data)...)
		if t.side == 0 {
			binary.BigEndian.PutUint16(body, h.Src.Port())
			return h.ICMP(8<<8, 128<<8, body)
		}
		return h.ICMP(0, 129<<8, body)
	}
	s := packets.Segment{Flags: t.flags, Seq: h.seq, Ack: h.ack, Window: 30000, Data: data}
	if strings.Contains(t.flags, "S") {
		s.Seq--
		s.Options = []layers.TCPOption{{OptionType: layers.TCPOptionKindMSS, OptionData: []byte{5, 180}}}
	} else if h.Src.Port()%2 == 1 {
		s.Options = []layers.TCPOption{{OptionType: 1}, {OptionType: 1}, {OptionType: layers.TCPOptionKindTimestamps, OptionData: make([]byte, 8)}}
	}
	h.seq += uint32(data + strings.Count(t.flags, "F"))
	return h.TCP(s)
}

// hear gives a frame that the router has sent to the host that it is for.
func (c *conversation) hear(frame []byte) {
	p, err := packets.Decode(frame)
	if err != nil || p.Offset > 0 || len(p.Payload) < 8 {
		return
	}
	for side := range c.hosts {
		h := &c.hosts[side]
		switch {
		case p.Dst != h.Src.Addr():
			continue
		case c.proto == echo && (p.Proto == echo && p.Payload[0] == 8 || p.Proto == layers.IPProtocolICMPv6 && p.Payload[0] == 128):
			h.Dst = netip.AddrPortFrom(p.Src, binary.BigEndian.Uint16(p.Payload[4:]))
		case c.proto == echo || p.Proto != c.proto:
			continue
		default:
			h.Dst = netip.AddrPortFrom(p.Src, binary.BigEndian.Uint16(p.Payload))
		}
		if h.heard = frame; c.proto == tcp && len(p.Payload) >= 20 {
			synOrFin := min(p.Payload[13]&3, 1)
			h.ack = binary.BigEndian.Uint32(p.Payload[4:]) + uint32(len(p.Payload)-4*int(p.Payload[12]>>4)+int(synOrFin))
		}
	}
}
