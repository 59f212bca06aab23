package filter

import (
	"encoding/binary"
	"net/netip"

	"weft/conntrack"
	"weft/vector"
)

// field names a number that a packet or a flow can have.
type field uint8

const (
	etherType field = iota
	version         // of its addresses
	protocol
	srcPort
	dstPort
	outsidePort
	vlan // the outer tag
	length
	in
	out
	srcTable
	dstTable
	state
	fieldCount
)

// absent is the value of a field that a row lacks.
const absent = ^uint32(0)

// end is a source, a destination, or what a NAT shows in place of one.
type end uint8

const (
	source end = iota
	destination
	outside
	endCount
)

// address is one of either version, from the top bit on.
type address struct{ high, low uint64 }

func addressOf(addr netip.Addr) address {
	if addr.Is4() {
		return address{high: uint64(vector.Number4(addr)) << 32}
	}
	return address6(new(addr.As16()))
}

func address4(b *[4]byte) address { return address{high: uint64(binary.BigEndian.Uint32(b[:])) << 32} }

func address6(b *[16]byte) address {
	return address{binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])}
}

// layer is a header whose bytes a filter can name.
type layer uint8

const (
	link layer = iota
	network
	transport
	layerCount
)

// fields is a table of packets or flows, as filters see them.
type fields struct {
	numbers   [fieldCount][vector.Size]uint32
	addresses [endCount][vector.Size]address
	starts    [layerCount][vector.Size]uint32 // or absent
	packets   *vector.Vector
	unusual   vector.Mask
	space     [vector.Size]vector.Row
}

func (f *fields) readFlow(flow *conntrack.Record) {
	n := &f.numbers
	if n[etherType][0], n[version][0] = vector.TypeIP4, 4; flow.Src.Addr().Is6() {
		n[etherType][0], n[version][0] = vector.TypeIP6, 6
	}
	n[protocol][0], n[state][0] = uint32(flow.Proto), uint32(flow.State)
	n[in][0], n[out][0] = uint32(flow.Path.In), uint32(flow.Path.Out)
	n[srcTable][0], n[dstTable][0] = uint32(flow.VRFs[0]), uint32(flow.VRFs[1])
	for e, at := range [...]netip.AddrPort{source: flow.Src, destination: flow.Dst, outside: flow.Outside.AddrPort()} {
		f.addresses[e][0], n[srcPort+field(e)][0] = addressOf(at.Addr()), uint32(at.Port())
	}
	if flow.Outside == 0 {
		f.addresses[outside][0], n[outsidePort][0] = f.addresses[source][0], absent
	}
}

// readPackets trusts no column but the frame's bounds, since it may run before any node has.
func (f *fields) readPackets(v *vector.Vector, rows []vector.Row) {
	if f.packets == nil {
		f.unusual = vector.FirstRows(vector.Size)
	}
	for _, r := range f.unusual.List(&f.space) {
		f.numbers[etherType][r], f.numbers[version][r], f.numbers[vlan][r] = vector.TypeIP4, 4, absent
	}
	f.packets, f.unusual = v, vector.Mask{}
	for rows = f.readPlain(v, rows); len(rows) > 0; rows = f.readPlain(v, rows[1:]) {
		f.readPacket(v, rows[0])
		f.unusual.Add(rows[0])
	}
}

// Where the headers of a usual packet start.
const plainL3, plainL4 = vector.EthernetLen, vector.EthernetLen + vector.IP4Len

// readPlain is [fields.readPacket] for leading rows of the usual kind, and returns the rest. It leaves
// out what all such rows have in common, and their starts.
func (f *fields) readPlain(v *vector.Vector, rows []vector.Row) []vector.Row {
	const typeAndVersion, offsetAndProtocol = vector.TypeIP4<<8 | 0x45, vector.FragmentOffset<<16 | 0xff
	memory, n, be := v.Memory(0), &f.numbers, binary.BigEndian
	for i, r := range rows {
		start := int(v.Start[r])
		frame := (*[plainL4 + 4]byte)(memory[start : start+plainL4+4])
		proto := be.Uint32(frame[plainL3+6:]) & offsetAndProtocol
		if int(v.End[r])-start < len(frame) || be.Uint32(frame[plainL3-2:])>>8 != typeAndVersion || proto != vector.ProtoUDP && proto != vector.ProtoTCP {
			return rows[i:]
		}
		addresses, ports := be.Uint64(frame[plainL4-8:]), be.Uint32(frame[plainL4:])
		n[protocol][r], n[srcPort][r], n[dstPort][r] = proto, ports>>16, ports&0xffff
		f.addresses[source][r].high, f.addresses[destination][r].high = addresses>>32<<32, addresses<<32
	}
	return nil
}

// readColumns copies what only some filters need.
func (f *fields) readColumns(v *vector.Vector, rows []vector.Row) {
	for _, r := range rows {
		f.numbers[in][r], f.numbers[length][r], f.starts[link][r] = uint32(v.In[r]), v.End[r]+v.Cut[r]-v.Start[r], v.Start[r]
		if !f.unusual.Has(r) {
			f.starts[network][r], f.starts[transport][r] = v.Start[r]+plainL3, v.Start[r]+plainL4
		}
	}
}

func (f *fields) readPacket(v *vector.Vector, r vector.Row) {
	n, be := &f.numbers, binary.BigEndian
	for _, unknown := range [...]field{etherType, version, protocol, srcPort, dstPort, vlan} {
		n[unknown][r] = absent
	}
	f.starts[network][r], f.starts[transport][r] = absent, absent
	frame, at := v.Frame(r), vector.EthernetLen
	for ; at <= len(frame); at += 4 {
		if n[etherType][r] = uint32(be.Uint16(frame[at-2:])); n[etherType][r] != vector.TypeVLAN && n[etherType][r] != vector.TypeQinQ {
			break
		} else if at == vector.EthernetLen && at+2 <= len(frame) {
			n[vlan][r] = uint32(be.Uint16(frame[at:]) & 0xfff)
		}
	}
	if at > len(frame) {
		return
	}
	f.starts[network][r] = v.Start[r] + uint32(at)
	packet := frame[at:]
	if l4 := f.readNetwork(r, packet); l4 > 0 && l4 <= len(packet) {
		f.starts[transport][r] = f.starts[network][r] + uint32(l4)
		if vector.HasPorts(uint8(n[protocol][r])) && l4+4 <= len(packet) {
			n[srcPort][r], n[dstPort][r] = uint32(be.Uint16(packet[l4:])), uint32(be.Uint16(packet[l4+2:]))
		}
	}
}

// readNetwork returns the offset of the transport header, or 0.
func (f *fields) readNetwork(r vector.Row, packet []byte) int {
	const arpSender, arpTarget, arpLen = 14, 24, 28
	n, src, dst := &f.numbers, &f.addresses[source][r], &f.addresses[destination][r]
	switch kind := n[etherType][r]; {
	case kind == vector.TypeARP && len(packet) >= arpLen:
		n[version][r], *src, *dst = 4, address4((*[4]byte)(packet[arpSender:])), address4((*[4]byte)(packet[arpTarget:]))
	case kind == vector.TypeIP4 && len(packet) >= vector.IP4Len:
		h := (*vector.IP4)(packet)
		n[version][r], n[protocol][r], *src, *dst = 4, uint32(h.Proto()), address4(h.Src()), address4(h.Dst())
		if h.FragmentWord()&vector.FragmentOffset == 0 {
			return int(h.HeaderLen())
		}
	case kind == vector.TypeIP6 && len(packet) >= vector.IP6Len:
		h, walk := (*vector.IP6)(packet), vector.WalkExtensions(packet)
		n[version][r], n[protocol][r], *src, *dst = 6, uint32(walk.Proto), address6(h.Src()), address6(h.Dst())
		if walk.Flags&vector.NoTransport == 0 {
			return int(walk.L4)
		}
	}
	return 0
}
