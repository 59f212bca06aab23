package synproxy_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

// The first numbers of the two ends. Both soon wrap.
var clientISN, serverISN uint32 = 0xffff_ff00, 0xffff_fff0

const (
	nat     = "set interface nat44 in lan out wan\nnat44 add interface address wan\n"
	forward = nat + "nat44 add static mapping tcp local 10.0.0.5 443 external 198.18.0.1 8443\n"
	inbound = "firewall add permit from wan to lan proto tcp dport 443 synproxy name proxy\n"
)

// layout is where a client and a server stand around the proxy.
type layout struct {
	name, config           string
	client, dialed, server string
	clientSide, serverSide string
}

func layouts() []layout {
	const outbound = "firewall add permit from lan to wan proto tcp dport 443 synproxy name proxy\n"
	return []layout{
		{"ip4", inbound, "203.0.113.9:5000", "10.0.0.5:443", "10.0.0.5:443", "wan", "lan"},
		{"ip6", inbound, "[2001:db8:9::9]:5000", "[2001:db8:1::5]:443", "[2001:db8:1::5]:443", "wan", "lan"},
		{"port forward", forward + inbound, "203.0.113.9:5000", "198.18.0.1:8443", "10.0.0.5:443", "wan", "lan"},
		{"masquerade", nat + outbound, "10.0.0.5:5000", "203.0.113.9:443", "203.0.113.9:443", "lan", "wan"},
	}
}

// connection plays both ends of one.
type connection struct {
	*kit.Router
	layout
	t        *testing.T
	up, down packets.IP // as the client sends, and as the server does
	cookie   uint32
}

func (l layout) start(t *testing.T, workers int) *connection {
	t.Helper()
	r := kit.New(t, kit.Routing+"set conntrack limit 1000\n"+l.config, kit.Options{Workers: workers})
	return &connection{Router: r, layout: l, t: t, up: packets.Between(l.client, l.dialed)}
}

// everywhere runs a test in each layout, on one worker and on several.
func everywhere(t *testing.T, test func(*connection)) {
	t.Helper()
	for _, l := range layouts() {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprint(l.name, "/workers=", workers), func(t *testing.T) { test(l.start(t, workers)) })
		}
	}
}

// offer is the options of a SYN. A negative shift is no window scaling.
type offer struct {
	mss   uint16
	shift int
	sack  bool
}

var usual = offer{1460, 7, true}

func (o offer) options() (list []layers.TCPOption) {
	if o.mss != 0 {
		list = append(list, layers.TCPOption{OptionType: layers.TCPOptionKindMSS, OptionData: binary.BigEndian.AppendUint16(nil, o.mss)})
	}
	if o.shift >= 0 {
		list = append(list, layers.TCPOption{OptionType: layers.TCPOptionKindWindowScale, OptionData: []byte{byte(o.shift)}})
	}
	if o.sack {
		list = append(list, layers.TCPOption{OptionType: layers.TCPOptionKindSACKPermitted})
	}
	return list
}

// sack returns the option for some edges, after so many bytes of padding.
func sack(padding int, edges ...uint32) []layers.TCPOption {
	option := layers.TCPOption{OptionType: layers.TCPOptionKindSACK}
	for _, edge := range edges {
		option.OptionData = binary.BigEndian.AppendUint32(option.OptionData, edge)
	}
	return append(slices.Repeat([]layers.TCPOption{{OptionType: layers.TCPOptionKindNop}}, padding), option)
}

// segment is one that weft has sent, with sound checksums.
type segment struct {
	flags    string
	seq, ack uint32
	window   uint16
	data     int
	offer    offer
	edges    []uint32
	src      netip.AddrPort
	frame    []byte
}

// arrivals is what each end has received.
type arrivals struct{ client, server []segment }

func (c *connection) sort(sent []kit.Frame) (a arrivals) {
	c.t.Helper()
	for _, f := range sent {
		switch s, dst := c.decode(f); {
		case dst == c.up.Src && s.src == c.up.Dst && f.Interface == c.clientSide:
			a.client = append(a.client, s)
		case dst.String() == c.server && f.Interface == c.serverSide:
			a.server = append(a.server, s)
		default:
			c.t.Fatalf("a segment from %v to %v left by %s", s.src, dst, f.Interface)
		}
	}
	return a
}

func (c *connection) decode(f kit.Frame) (s segment, dst netip.AddrPort) {
	c.t.Helper()
	p := kit.Only(c.t, []kit.Frame{f}, f.Interface)
	var h layers.TCP
	if err := h.DecodeFromBytes(p.Payload, gopacket.NilDecodeFeedback); err != nil || p.Proto != layers.IPProtocolTCP {
		c.t.Fatalf("%v is not sound TCP: %v", p.Proto, err)
	}
	s = segment{seq: h.Seq, ack: h.Ack, window: h.Window, data: len(h.Payload), offer: offer{shift: -1}, frame: f.Bytes}
	for i, set := range []bool{h.SYN, h.FIN, h.RST, h.ACK} {
		if set {
			s.flags += "SFRA"[i : i+1]
		}
	}
	for _, o := range h.Options {
		switch o.OptionType {
		case layers.TCPOptionKindMSS:
			s.offer.mss = binary.BigEndian.Uint16(o.OptionData)
		case layers.TCPOptionKindWindowScale:
			s.offer.shift = int(o.OptionData[0])
		case layers.TCPOptionKindSACKPermitted:
			s.offer.sack = true
		case layers.TCPOptionKindSACK:
			for edge := range slices.Chunk(o.OptionData, 4) {
				s.edges = append(s.edges, binary.BigEndian.Uint32(edge))
			}
		}
	}
	s.src = netip.AddrPortFrom(p.Src, uint16(h.SrcPort))
	return s, netip.AddrPortFrom(p.Dst, uint16(h.DstPort))
}

func (c *connection) fromClient(s packets.Segment) arrivals {
	c.t.Helper()
	return c.sort(c.Send(c.clientSide, c.up.TCP(s)))
}

func (c *connection) fromServer(s packets.Segment) arrivals {
	c.t.Helper()
	return c.sort(c.Send(c.serverSide, c.down.TCP(s)))
}

// one wants exactly one segment, with these flags and numbers.
func (c *connection) one(got []segment, flags string, seq, ack uint32) segment {
	c.t.Helper()
	if len(got) != 1 {
		c.t.Fatalf("%d segments arrived, want one %s; drops are %v", len(got), flags, c.Drops())
	}
	if s := got[0]; s.flags != flags || s.seq != seq || s.ack != ack {
		c.t.Fatalf("got %s seq %#x ack %#x, want %s seq %#x ack %#x", s.flags, s.seq, s.ack, flags, seq, ack)
	}
	return got[0]
}

func (c *connection) none(got ...[]segment) {
	c.t.Helper()
	for _, s := range slices.Concat(got...) {
		c.t.Fatalf("%s seq %#x ack %#x from %v should not have been sent", s.flags, s.seq, s.ack, s.src)
	}
}

func (c *connection) toClient(a arrivals, flags string, seq, ack uint32) segment {
	c.t.Helper()
	c.none(a.server)
	return c.one(a.client, flags, seq, ack)
}

func (c *connection) toServer(a arrivals, flags string, seq, ack uint32) segment {
	c.t.Helper()
	c.none(a.client)
	return c.one(a.server, flags, seq, ack)
}

func (c *connection) silence(a arrivals) {
	c.t.Helper()
	c.none(a.client, a.server)
}

// knock sends the client's SYN, and returns the proxy's answer.
func (c *connection) knock(o offer) segment {
	c.t.Helper()
	a := c.fromClient(packets.Segment{Flags: "S", Seq: clientISN, Window: 64000, Options: o.options()})
	if len(a.client) > 0 {
		c.cookie = a.client[0].seq
	}
	return c.toClient(a, "SA", c.cookie, clientISN+1)
}

// proof is the ACK that returns the cookie.
func (c *connection) proof() packets.Segment {
	return packets.Segment{Flags: "A", Seq: clientISN + 1, Ack: c.cookie + 1, Window: 2000}
}

// probe is what Linux sends into a closed window.
func (c *connection) probe() packets.Segment {
	s := c.proof()
	s.Seq--
	return s
}

// prove sends a segment that must become the SYN, and returns that.
func (c *connection) prove(s packets.Segment) segment {
	c.t.Helper()
	syn := c.toServer(c.fromClient(s), "S", clientISN, 0)
	c.down = packets.Between(c.server, syn.src.String())
	return syn
}

// accept sends the server's SYN-ACK, and returns the ACK that each end gets.
func (c *connection) accept(o offer) (client, server segment) {
	c.t.Helper()
	a := c.fromServer(packets.Segment{Flags: "SA", Seq: serverISN, Ack: clientISN + 1, Window: 32000, Options: o.options()})
	return c.one(a.client, "A", c.cookie+1, clientISN+1), c.one(a.server, "A", clientISN+1, serverISN+1)
}

func (c *connection) establish() {
	c.t.Helper()
	c.knock(usual)
	c.prove(c.proof())
	c.accept(usual)
}

// converse passes the first 100 bytes each way, and returns the segments as they arrived.
func (c *connection) converse() (request, response segment) {
	c.t.Helper()
	a := c.fromClient(packets.Segment{Flags: "A", Seq: clientISN + 1, Ack: c.cookie + 1, Window: 2000, Data: 100})
	request = c.toServer(a, "A", clientISN+1, serverISN+1)
	a = c.fromServer(packets.Segment{Flags: "A", Seq: serverISN + 1, Ack: clientISN + 101, Window: 3000, Data: 100})
	return request, c.toClient(a, "A", c.cookie+1, clientISN+101)
}

func (c *connection) wantStates(want ...string) {
	c.t.Helper()
	var got []string
	for _, f := range kit.Rows[struct{ State string }](c.Router, "show flows proto tcp") {
		got = append(got, f.State)
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("the flows are %q, want %q", got, want)
	}
}
