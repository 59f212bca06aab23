package generator

import (
	"encoding/binary"
	"net/netip"

	"weft/nodes/memif/protocol"
	"weft/vector"
)

// The last bytes of the MACs of the router's two interfaces, and of its neighbour on each.
const LanMAC, WanMAC, HostMAC, GatewayMAC = 1, 2, 3, 4

// MAC returns the one with a last byte.
func MAC(last byte) vector.MAC { return vector.MAC{2, 0, 0, 0, 0, last} }

// The addresses of the router's neighbours.
const Host, Gateway = "10.0.0.2", "198.18.0.2"

// MaxRoutes bounds the argument of [Route].
const MaxRoutes = 116 << 16

// Route returns the nth of a series of distinct /24s, scattered from 11.0.0.0 to 126.255.255.0.
func Route(n int) netip.Prefix {
	const step = 4_698_407 // shares no factor with MaxRoutes
	return netip.PrefixFrom(vector.Addr4(11<<24+uint32(n*step%MaxRoutes)<<8), 24)
}

// Traffic is UDP flows that take turns, a packet each.
type Traffic struct {
	Flows int
	// Routes is how many of [Route] the flows go to. With none, they go from [Host] to [Gateway].
	Routes int
	// Lengths of frames, without their FCS, are dealt out to the flows.
	Lengths []uint32
	// Unrouted packets are to come back just as they were sent.
	Unrouted bool
}

// The generator writes and reads only a packet's head. Its payload starts with the trial's tag,
// and then the time at which it was sent.
const (
	headSize = 64
	tagAt    = vector.EthernetLen + vector.IP4Len + vector.UDPLen
	stampAt  = tagAt + 4
	ttl      = 64
)

// frames is the heads of all flows' packets. The columns go on for a burst past the last flow, so
// that any burst is one slice of them.
type frames struct {
	Traffic
	heads                           []byte
	positions, lengths, headLengths []uint32
	tag                             uint32
}

func newFrames(t Traffic) *frames {
	f := &frames{Traffic: t, heads: make([]byte, t.Flows*headSize)}
	for i := range t.Flows + protocol.Burst {
		flow := i % t.Flows
		length := t.Lengths[flow%len(t.Lengths)]
		f.positions, f.lengths = append(f.positions, uint32(flow*headSize)), append(f.lengths, length)
		f.headLengths = append(f.headLengths, min(length, headSize))
		t.fill(f.heads[flow*headSize:], flow, int(length))
	}
	return f
}

// fill leaves the UDP checksum out, so that the payload can be anything.
func (t Traffic) fill(head []byte, flow, length int) {
	src, dst := netip.MustParseAddr(Host), netip.MustParseAddr(Gateway)
	if t.Routes > 0 {
		src, dst = vector.Addr4(vector.Number4(src)+uint32(flow/100)), Route(flow%t.Routes).Addr().Next()
	}
	segment, segmentLen := head[tagAt-vector.UDPLen:], length-vector.EthernetLen-vector.IP4Len
	(*vector.Ethernet)(head).Fill(MAC(LanMAC), MAC(HostMAC), vector.TypeIP4)
	(*vector.IP4)(head[vector.EthernetLen:]).Fill(src, dst, vector.ProtoUDP, ttl, 0, segmentLen)
	binary.BigEndian.PutUint16(segment, uint16(1024+flow%60000))
	binary.BigEndian.PutUint16(segment[2:], 2000)
	binary.BigEndian.PutUint16(segment[4:], uint16(segmentLen))
}

// retag makes the packets of a new trial differ from stragglers of the last.
func (f *frames) retag() {
	f.tag++
	for at := tagAt; at < len(f.heads); at += headSize {
		binary.LittleEndian.PutUint32(f.heads[at:], f.tag)
	}
}

// judge says whether a frame belongs to this trial, and whether it has been through what it should.
func (f *frames) judge(head *[stampAt + 8]byte, length uint32) (ours, right bool) {
	mac, hops := byte(GatewayMAC), uint8(ttl-1)
	if f.Unrouted {
		mac, hops = LanMAC, ttl
	}
	header := (*vector.IP4)(head[vector.EthernetLen:])
	return binary.LittleEndian.Uint32(head[tagAt:]) == f.tag && (*vector.Ethernet)(head[:]).Type() == vector.TypeIP4,
		head[5] == mac && header.TTL() == hops && header.Length()+vector.EthernetLen == length
}
