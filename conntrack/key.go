package conntrack

import (
	"net/netip"

	"weft/vector"
)

// Key identifies a flow, and is the same for both directions. Each word is one end, the lesser
// first: 32 bits of address, then the port. The low 16 bits hold the kind of flow in one word and
// the zone and VRF in the other. An IPv6 address is hashed to 32 bits here, and kept whole beside the key.
type Key struct{ lo, hi uint64 }

// Zone keeps apart flows that may have the same addresses and ports. It is 0 or 1.
type Zone uint16

// Above the protocol number, the kind of a flow has these bits.
const (
	kindUsed     = 1 << (8 + iota) // in every key, so that none equals that of a free entry
	kindSix                        // it is IPv6
	kindAsker                      // the greater end asks the ICMP queries
	kindCrossing                   // its ends are in different VRFs
)

// noKey is that of no flow.
var noKey = Key{lo: kindSix}

// wide is the addresses of an IPv6 flow, in the order of the key's words.
type wide [2][16]byte

func end(address uint32, port uint16) uint64 { return uint64(address)<<32 | uint64(port)<<16 }

// makeKey also returns the flip: 1 if the source is the greater end.
func makeKey(src, dst uint64, kind uint16, zone Zone) (key Key, flip uint8) {
	lesser, greater := int64(src), int64(dst) // signed, as a kernel compares them
	if lesser > greater {
		flip = 1
	}
	return Key{uint64(min(lesser, greater)) | uint64(kind), uint64(max(lesser, greater)) | uint64(zone)}, flip
}

func (k Key) proto() uint8 { return uint8(k.lo) }
func (k Key) six() bool    { return k.lo&kindSix != 0 }

// endpoint returns the lesser end of an IPv4 key for 0, and the greater for 1.
func (k Key) endpoint(end uint8) vector.Endpoint {
	if end&1 != 0 {
		return vector.Endpoint(k.hi >> 16)
	}
	return vector.Endpoint(k.lo >> 16)
}

// Tuple is a flow's identity in plain form. An ICMP query has its identifier as both ports.
type Tuple struct {
	Src, Dst netip.AddrPort
	Proto    uint8
}

// Reversed returns the tuple of a reply.
func (t Tuple) Reversed() Tuple { return Tuple{Src: t.Dst, Dst: t.Src, Proto: t.Proto} }

func (k Key) tuple(addresses *wide, flip uint8) Tuple {
	var ends [2]netip.AddrPort
	for i, word := range [2]uint64{k.lo, k.hi} {
		addr := vector.Addr4(uint32(word >> 32))
		if k.six() {
			addr = netip.AddrFrom16(addresses[i])
		}
		ends[i] = netip.AddrPortFrom(addr, uint16(word>>16))
	}
	return Tuple{Src: ends[flip&1], Dst: ends[^flip&1], Proto: k.proto()}
}

// Role is what a packet can be to a flow.
type Role uint8

// The roles.
const (
	// Member packets belong to the flow of their key, and may start it.
	Member Role = iota
	// Answer is the reply to an ICMP query.
	Answer
	// Error is an ICMP error. Its key is that of the packet that it quotes.
	Error
	// Keyless packets belong to no flow: fragments, damaged packets, and other ICMP messages.
	Keyless
)

// MayOpen reports whether a packet is of a kind that starts flows, without looking for its flow.
func MayOpen(v *vector.Vector, r vector.Row) bool {
	switch proto := v.Proto[r]; {
	case v.Flags[r]&vector.NoTransport != 0:
		return false
	case proto == vector.ProtoTCP:
		return len(v.Segment(r)) >= vector.TCPLen && v.TCP(r).Flags()&significantFlags == vector.SYN
	case proto == vector.ICMPProto(v.Flags[r]):
		return len(v.Segment(r)) >= vector.ICMPLen && queryRole(proto, v.ICMP(r).Type()) == Member
	}
	return true
}

// queryRole tells ICMP queries and their answers from other messages.
func queryRole(proto, messageType uint8) Role {
	switch v6 := proto == vector.ProtoICMP6; {
	case v6 && messageType == vector.ICMP6Echo,
		!v6 && (messageType == vector.ICMPEcho || messageType == vector.ICMPTimestamp):
		return Member
	case v6 && messageType == vector.ICMP6EchoReply,
		!v6 && (messageType == vector.ICMPEchoReply || messageType == vector.ICMPTimestampReply):
		return Answer
	}
	return Keyless
}
