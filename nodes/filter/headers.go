package filter

import (
	"encoding/binary"
	"net/netip"

	"weft/vector"
)

// Headers reads frames as filters do, for one worker. It trusts nothing that a node has found.
type Headers struct{ fields fields }

// Summary is what a frame's headers say. What it lacks is zero.
type Summary struct {
	Src, Dst netip.AddrPort // ARP has them too
	IP       bool
	Proto    uint8
	Length   uint32 // of the IP packet, or else of all after the Ethernet header
}

// Read sums up row r.
func (h *Headers) Read(v *vector.Vector, r vector.Row) (s Summary) {
	f, n := &h.fields, &h.fields.numbers
	f.readPacket(v, r)
	if start := f.starts[network][r]; start != absent {
		s.Length = v.End[r] + v.Cut[r] - start
	}
	if n[version][r] == absent {
		return s
	}
	s.Src, s.Dst = f.endpoint(source, r), f.endpoint(destination, r)
	if s.IP = n[protocol][r] != absent; !s.IP {
		return s
	}
	packet := v.Bytes(f.starts[network][r], v.End[r])
	stated := (*vector.IP4)(packet).Length()
	if s.Proto = uint8(n[protocol][r]); n[version][r] == 6 {
		stated = vector.IP6Len + (*vector.IP6)(packet).PayloadLen()
	}
	if stated > 0 { // the rest is padding
		s.Length = min(s.Length, stated)
	}
	return s
}

func (f *fields) endpoint(e end, r vector.Row) netip.AddrPort {
	a, port := f.addresses[e][r], f.numbers[srcPort+field(e)][r]
	if port == absent {
		port = 0
	}
	if f.numbers[version][r] == 4 {
		return netip.AddrPortFrom(vector.Addr4(uint32(a.high>>32)), uint16(port))
	}
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:], a.high)
	binary.BigEndian.PutUint64(bytes[8:], a.low)
	return netip.AddrPortFrom(netip.AddrFrom16(bytes), uint16(port))
}
