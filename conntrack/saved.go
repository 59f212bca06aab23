package conntrack

import (
	"encoding/binary"
	"net/netip"

	"weft/vector"
	"weft/vector/record"
)

// Saved is all of a flow that outlasts the process, but for its interfaces. docs/restart.md gives
// its encoding, in which the values of [State], offer and progress are fixed too.
type Saved struct {
	Record
	traits  traits
	zone    Zone
	tcp     connection
	cookie  uint32
	binding Binding // here so that restoring need not allocate it
}

type traits uint16

const (
	savedSix traits = 1 << iota
	savedTranslated
	savedInbound
	savedDynamic
	savedProxied
	savedLasting
	savedRetired
	savedFromAnswer // its first packet answered an ICMP query
	savedVRFs       // either is not 0
	savedHost
)

func (s *Saved) has(trait traits) bool { return s.traits&trait != 0 }

func (x *traits) setIf(trait traits, condition bool) {
	if condition {
		*x |= trait
	}
}

func (k Key) query() bool {
	return k.six() && k.proto() == vector.ProtoICMP6 || !k.six() && k.proto() == vector.ProtoICMP
}

// FromAnswer reports whether the first packet of the flow answered an ICMP query.
func (f *Flow) FromAnswer() bool { return f.key.query() && (f.key.lo&kindAsker != 0) != f.has(flipped) }

// Watches is told of each flow that starts, changes its state or goes, and not of other packets.
func (t *Table) Watches() *record.Watches { return &t.watches }

// AppendSaved appends the encoding of a flow, and reports whether the entry has one.
func (t *Table) AppendSaved(b []byte, id ID) (_ []byte, ok bool) {
	f := t.Flow(id)
	if !t.listed(f) {
		return b, false
	}
	r, be := t.record(id), binary.BigEndian
	binding, bound := t.Binding(id)
	var x traits
	x.setIf(savedSix, f.key.six())
	x.setIf(savedTranslated, bound)
	x.setIf(savedInbound, binding.Inbound)
	x.setIf(savedDynamic, binding.Owner != 0)
	x.setIf(savedProxied, f.has(proxied))
	x.setIf(savedLasting, f.has(lasting))
	x.setIf(savedRetired, f.has(retired))
	x.setIf(savedFromAnswer, f.FromAnswer())
	x.setIf(savedVRFs, r.VRFs != [2]vector.VRF{})
	x.setIf(savedHost, binding.Owner >= HostOwner)
	b = append(be.AppendUint16(be.AppendUint16(b, uint16(x)), uint16(f.key.zone())), r.Proto, uint8(r.State))
	if x&savedVRFs != 0 {
		b = be.AppendUint16(be.AppendUint16(b, uint16(r.VRFs[0])), uint16(r.VRFs[1]))
	}
	b = appendEnd(appendEnd(b, r.Src), r.Dst)
	b = be.AppendUint64(be.AppendUint64(be.AppendUint32(b, r.Expires), uint64(r.First)), uint64(r.Last))
	for d := range r.Packets {
		b = binary.AppendUvarint(binary.AppendUvarint(b, r.Packets[d]), r.Bytes[d])
	}
	if bound {
		b = appendEnd(b, r.Outside.AddrPort())
	}
	if r.Proto == vector.ProtoTCP {
		b = t.details.Items[id].tcp.append(b)
	}
	if f.has(proxied) {
		b = be.AppendUint32(b, t.cookies.Items[id])
	}
	return b, true
}

func appendEnd(b []byte, end netip.AddrPort) []byte {
	b, _ = end.Addr().AppendBinary(b) // it cannot fail
	return binary.BigEndian.AppendUint16(b, end.Port())
}

func (c *connection) append(b []byte) []byte {
	be := binary.BigEndian
	for i := range c.peers {
		p := &c.peers[i]
		for _, number := range [...]uint32{p.isn, p.end, p.maxEnd, p.maxWindow, p.maxAck} {
			b = be.AppendUint32(b, number)
		}
		b = append(b, uint8(p.offer), uint8(p.progress))
	}
	return append(be.AppendUint16(be.AppendUint32(b, c.oddNumber), c.oddWindow), uint8(c.oddOffer), c.oddFlags)
}

// Read undoes [Table.AppendSaved], and reports whether a table could have had such a flow.
func (s *Saved) Read(r *record.Reader) bool {
	*s = Saved{traits: traits(r.Uint16()), zone: Zone(r.Uint16())}
	s.Proto, s.State = r.Uint8(), State(r.Uint8())
	if s.has(savedVRFs) {
		s.VRFs = [2]vector.VRF{vector.VRF(r.Uint16()), vector.VRF(r.Uint16())}
	}
	s.Src, s.Dst = readEnd(r, s.has(savedSix)), readEnd(r, s.has(savedSix))
	s.Expires, s.First, s.Last = r.Uint32(), int64(r.Uint64()), int64(r.Uint64())
	for d := range s.Packets {
		s.Packets[d], s.Bytes[d] = r.Uvarint(), r.Uvarint()
	}
	if s.has(savedTranslated) {
		s.Outside = vector.NewEndpoint(r.Uint32(), r.Uint16())
	}
	tcp := s.Proto == vector.ProtoTCP
	if tcp {
		s.tcp.read(r)
	}
	if s.has(savedProxied) {
		s.cookie = r.Uint32()
	}
	return r.Sound() && s.State < States && tcp == (s.State >= SynSent) && s.Expires <= MaxTimeout &&
		(s.zone == 0 || s.zone == 1 && s.VRFs[0] == s.VRFs[1]) &&
		(tcp || !s.has(savedProxied)) && (!s.has(savedTranslated) || !s.has(savedSix|savedLasting|savedRetired))
}

func readEnd(r *record.Reader, six bool) netip.AddrPort {
	if !six {
		return vector.NewEndpoint(r.Uint32(), r.Uint16()).AddrPort()
	}
	addr, _ := netip.AddrFromSlice(r.Bytes(16)) // the reader knows if they were missing
	return netip.AddrPortFrom(addr, r.Uint16())
}

func (c *connection) read(r *record.Reader) {
	for i := range c.peers {
		c.peers[i] = peer{r.Uint32(), r.Uint32(), r.Uint32(), r.Uint32(), r.Uint32(), offer(r.Uint8()), progress(r.Uint8()), 0}
	}
	c.oddNumber, c.oddWindow, c.oddOffer, c.oddFlags = r.Uint32(), r.Uint16(), offer(r.Uint8()), r.Uint8()
}

// Binding returns how the flow was translated, if it was. Its Owner is 1 for any dynamic mapping
// of a subscriber, and [HostOwner] for one of the router's.
func (s *Saved) Binding() (b Binding, ok bool) {
	if !s.has(savedTranslated) {
		return b, false
	}
	inside, vrf, owner := s.Src, s.VRFs[0], uint32(s.traits&savedDynamic/savedDynamic)
	if s.has(savedInbound) {
		inside, vrf = s.Dst, s.VRFs[1]
	}
	if s.has(savedHost) {
		owner = HostOwner
	}
	return Binding{
		Inside: vector.NewEndpoint(vector.Number4(inside.Addr()), inside.Port()).In(vrf), Outside: s.Outside,
		Proto: s.Proto, Inbound: s.has(savedInbound), Owner: owner,
	}, true
}
