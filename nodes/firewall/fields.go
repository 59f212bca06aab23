package firewall

import (
	"encoding/binary"
	"math"
	"net/netip"

	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/vector"
)

func (r *rule) appendBoxes(boxes []box, index int) []box {
	b := box{rule: int32(index)}
	if r.sets != [4]string{} {
		b.filtered = 1
	}
	if r.from != anyInterface {
		b.require(wordKind, math.MaxUint16<<shiftIn, uint64(r.from)<<shiftIn)
	}
	if r.to == anyInterface {
		b.require(wordKind, bitLocal, 0)
	} else {
		b.require(wordKind, bitLocal|math.MaxUint16<<shiftOut, outBits(r.to))
	}
	b.requirePrefix(wordSrc, wordSrcLow, r.src)
	b.requirePrefix(wordDst, wordDstLow, r.dst)
	for i, ports := range [...]portRange{r.dport, r.sport} {
		if b.ports[i].width = unknownPort; ports.given {
			b.ports[i].low, b.ports[i].width = uint32(ports.low), uint32(ports.high-ports.low)
		}
	}
	if !r.stateless && r.action == permit {
		b.require(wordKind, bitLate, 0)
	} else if !r.stateless {
		b.require(wordKind, bitOfFlow, 0)
	}
	for _, v := range ip.Versions() {
		// One box does for both versions, unless they number the protocol differently.
		both := r.covers(ip.V4) && r.covers(ip.V6) && r.proto != vector.ProtoICMP
		if r.covers(v) && (!both || v == ip.V4) {
			boxes = r.appendVersion(boxes, b, v, both)
		}
	}
	return boxes
}

func (r *rule) appendVersion(boxes []box, b box, v ip.Version, both bool) []box {
	if !both {
		b.require(wordKind, bitSix, uint64(v)*bitSix)
	}
	if r.proto == vector.ProtoICMP { // "icmp" holds for both versions, as every rule does
		b.require(wordKind, math.MaxUint8, uint64(vector.ICMPProto(vector.Flags(v))))
	} else if r.proto != anyProto {
		b.require(wordKind, math.MaxUint8, uint64(r.proto))
	}
	if boxes = append(boxes, b); (r.sport.given || r.dport.given) && r.action != permit {
		for i := range b.ports { // when in doubt, a rule that stops matches
			b.ports[i].low, b.ports[i].width = unknownPort, 0
		}
		boxes = append(boxes, b)
	}
	return boxes
}

func (b *box) requirePrefix(high, low int, p netip.Prefix) {
	if p.IsValid() {
		h, l := addressHalves(p.Addr())
		b.require(high, ^(math.MaxUint64 >> p.Bits()), h)
		b.require(low, ^(math.MaxUint64 >> max(p.Bits()-64, 0)), l)
	}
}

func outBits(out vector.Interface) uint64 {
	return uint64(out)<<shiftOut | (uint64(out)-1)&bitLocal // only Local borrows
}

// halves returns an address as two numbers.
func halves(addr []byte) (high, low uint64) {
	if len(addr) == 4 {
		return uint64(binary.BigEndian.Uint32(addr)) << 32, 0
	}
	return binary.BigEndian.Uint64(addr), binary.BigEndian.Uint64(addr[8:])
}

func addressHalves(addr netip.Addr) (high, low uint64) {
	bytes := addr.As16()
	return halves(bytes[16-addr.BitLen()/8:])
}

func (p *point) setKind(v ip.Version, proto uint8, path conntrack.Path, inCase uint64) {
	p[wordKind] = uint64(proto) | uint64(v)*bitSix | uint64(path.In)<<shiftIn | outBits(path.Out) | inCase
}

func (p *point) setPorts(src, dst uint32) { p[wordPorts] = uint64(src)<<32 | uint64(dst) }

func (p *point) stray() bool { return p[wordKind]&bitLate != 0 }

func (p *point) path() conntrack.Path {
	return conntrack.Path{In: vector.Interface(p[wordKind] >> shiftIn), Out: vector.Interface(p[wordKind] >> shiftOut)}
}

func pathOf(b *dataplane.Batch, r dataplane.Row) conntrack.Path {
	return conntrack.Path{In: b.In[r], Out: b.Out[r]}
}

// setPacket describes the packet in row r.
func (p *point) setPacket(b *dataplane.Batch, r dataplane.Row, inCase uint64) {
	if b.Flags[r]&vector.Six == 0 {
		p[wordSrc], p[wordSrcLow] = halves(b.IP4(r).Src()[:])
		p[wordDst], p[wordDstLow] = halves(b.IP4(r).Dst()[:])
	} else {
		p[wordSrc], p[wordSrcLow] = halves(b.IP6(r).Src()[:])
		p[wordDst], p[wordDstLow] = halves(b.IP6(r).Dst()[:])
	}
	p.setKind(ip.Version(ip.Side(b, r)), b.Proto[r], pathOf(b, r), inCase)
	switch {
	case !vector.HasPorts(b.Proto[r]):
		p.setPorts(noPort, noPort)
	case b.Flags[r]&vector.NoTransport != 0 || b.L4[r]+4 > b.End[r]:
		p.setPorts(unknownPort, unknownPort)
	default:
		p.setPorts(uint32(b.UDP(r).SrcPort()), uint32(b.UDP(r).DstPort()))
	}
}

// setFlow describes the first packet of a flow, on a path.
func (p *point) setFlow(t conntrack.Tuple, path conntrack.Path) {
	p[wordSrc], p[wordSrcLow] = addressHalves(t.Src.Addr())
	p[wordDst], p[wordDstLow] = addressHalves(t.Dst.Addr())
	p.setKind(ip.VersionOf(t.Src.Addr()), t.Proto, path, caseOpening)
	if p.setPorts(noPort, noPort); vector.HasPorts(t.Proto) {
		p.setPorts(uint32(t.Src.Port()), uint32(t.Dst.Port()))
	}
}

// reverse turns the point into that of a reply that comes back the same way.
func (p *point) reverse() {
	p[wordSrc], p[wordSrcLow], p[wordDst], p[wordDstLow] = p[wordDst], p[wordDstLow], p[wordSrc], p[wordSrcLow]
	p.setPorts(uint32(p[wordPorts]), uint32(p[wordPorts]>>32))
	p.setKind(ip.Version(p[wordKind]&bitSix/bitSix), uint8(p[wordKind]), p.path().Mirror(), caseOfFlow)
}

// The conditions of a rule that can be sets.
const (
	setSrc = iota
	setDst
	setSrcPort
	setDstPort
)

// filter is the sets of a rule, or nil for each that it lacks.
type filter [4]*sets.Set

func (f *filter) passes(p *point) bool {
	return p.addressIn(f[setSrc], wordSrc, wordSrcLow) && p.addressIn(f[setDst], wordDst, wordDstLow) &&
		portIn(f[setSrcPort], uint32(p[wordPorts]>>32)) && portIn(f[setDstPort], uint32(p[wordPorts]))
}

func (p *point) addressIn(set *sets.Set, high, low int) bool {
	var address [16]byte
	binary.BigEndian.PutUint64(address[:], p[high])
	binary.BigEndian.PutUint64(address[8:], p[low])
	return set == nil || set.HasAddress(address[:4+12*(p[wordKind]&bitSix/bitSix)])
}

// portIn leaves unknown ports to the box.
func portIn(set *sets.Set, port uint32) bool {
	return set == nil || port == unknownPort || set.HasPort(uint16(port))
}
