package bpf

import (
	"net/netip"

	"github.com/cilium/ebpf/asm"

	"weft/vector"
)

// sort jumps to Linux with the frames that the policy leaves it. Unless a rule names a destination,
// none of them is one that Linux would forward.
func (s *source) sort() {
	s.wipe(clientAt)
	s.fetch(0, linkAt, vector.EthernetLen+2)
	s.block(func(untagged string) {
		s.field(typeAt, asm.Half)
		s.block(func(tagged string) {
			s.add(asm.JEq.Imm(asm.R0, typeVLAN, tagged), asm.JNE.Imm(asm.R0, typeServiceVLAN, untagged))
		})
		s.sortVLANs()
		s.add(asm.Ja.Label(toWeft))
	})
	for _, r := range s.Rules {
		if r.EtherType != 0 {
			s.field(typeAt, asm.Half)
			s.add(asm.JEq.Imm(asm.R0, int32(r.EtherType), toLinux))
		} else if r.MAC != (vector.MAC{}) {
			s.block(func(other string) {
				s.unless(linkAt, r.MAC[:], 48, other)
				s.leave()
			})
		}
	}
	s.ofType(vector.TypeIP4, s.sortIP4)
	s.ofType(vector.TypeIP6, s.sortIP6)
	if s.Station {
		s.ofType(vector.TypeARP, s.sortARP)
		s.field(linkAt, asm.Byte)
		s.add(asm.JSet.Imm(asm.R0, 1, toLinux))
	}
}

// ofType writes all that is done with one EtherType.
func (s *source) ofType(etherType int32, write func()) {
	s.block(func(other string) {
		s.field(typeAt, asm.Half)
		s.add(asm.JNE.Imm(asm.R0, etherType, other))
		write()
		s.add(asm.Ja.Label(toWeft))
	})
}

func (s *source) sortARP() {
	const length, target = 28, 24
	s.fetch(vector.EthernetLen, networkAt, length)
	s.findOwner(networkAt+target, netip.IPv4Unspecified())
	s.add(asm.JNE.Imm(owner, int32(Weft), toLinux))
}

func (s *source) sortIP4() {
	const fragment, proto, dst = networkAt + 6, networkAt + 9, networkAt + 16
	s.fetch(vector.EthernetLen, networkAt, vector.IP4Len)
	s.sortDestination(dst, netip.MustParsePrefix("224.0.0.0/4"), netip.MustParsePrefix("255.255.255.255/32"))
	s.add(asm.LoadMem(protocol, asm.RFP, proto, asm.Byte), asm.LoadMem(transport, asm.RFP, networkAt, asm.Byte),
		asm.And.Imm(transport, 15), asm.LSh.Imm(transport, 2), asm.Add.Imm(transport, vector.EthernetLen))
	s.field(fragment, asm.Half)
	s.add(asm.And.Imm(asm.R0, 1<<13-1))
	s.fetchPorts()
	s.sortByRules(dst, 32)
	if s.Lessee != (vector.MAC{}) {
		s.sortDHCP()
	}
}

func (s *source) sortIP6() {
	const next, dst = networkAt + 6, networkAt + 24
	s.fetch(vector.EthernetLen, networkAt, vector.IP6Len)
	s.sortDestination(dst, netip.MustParsePrefix("ff00::/8"))
	s.add(asm.LoadMem(protocol, asm.RFP, next, asm.Byte), asm.Mov.Imm(transport, vector.EthernetLen+vector.IP6Len),
		asm.Mov.Imm(asm.R0, 0))
	s.fetchPorts()
	s.sortByRules(dst, 128)
}

// findOwner looks up the address on the stack, which is of the same version as another.
func (s *source) findOwner(at int16, like netip.Addr) {
	s.block(func(unknown string) {
		s.point(asm.R2, at)
		s.add(asm.Mov.Imm(owner, 0), asm.LoadMapPtr(asm.R1, s.owners[like.BitLen()/128].FD()), asm.FnMapLookupElem.Call(),
			asm.JEq.Imm(asm.R0, 0, unknown), asm.LoadMem(owner, asm.R0, 0, asm.Byte))
	})
}

func (s *source) sortDestination(at int16, groups ...netip.Prefix) {
	s.findOwner(at, groups[0].Addr())
	s.add(asm.JEq.Imm(owner, int32(Linux), toLinux))
	for _, group := range groups {
		s.block(func(other string) {
			s.field(linkAt, asm.Byte)
			s.add(asm.And.Imm(asm.R0, 1), asm.JEq.Imm(asm.R0, 0, other))
			s.unless(at, group.Addr().AsSlice(), group.Bits(), other)
			s.add(asm.Mov.Imm(owner, int32(everyone)))
		})
	}
	if s.Station {
		s.add(asm.JEq.Imm(owner, int32(everyone), toLinux))
	}
}

// fetchPorts leaves them 0 if the packet is too short, or R0 has the offset of a later fragment.
func (s *source) fetchPorts() {
	s.block(func(none string) {
		s.add(asm.JNE.Imm(asm.R0, 0, none), asm.Mov.Reg(asm.R2, transport))
		s.move(asm.FnXdpLoadBytes, portsAt, 4, none)
	})
}

func (s *source) sortByRules(dst int16, bits int) {
	for _, r := range s.Rules {
		if r.Dst.IsValid() && r.Dst.Addr().BitLen() == bits || !r.Dst.IsValid() && r.HasProto {
			s.block(func(other string) {
				if r.Dst.IsValid() {
					s.unless(dst, r.Dst.Addr().AsSlice(), r.Dst.Bits(), other)
				} else {
					s.add(asm.JLT.Imm(owner, int32(Elsewhere), other))
				}
				s.unlessTransport(r, other)
				s.leave()
			})
		}
	}
}

func (s *source) unlessTransport(r Rule, label string) {
	if r.HasProto {
		s.add(asm.JNE.Imm(protocol, int32(r.Proto), label))
	}
	if r.LastPort != 0 {
		s.field(portsAt+2, asm.Half)
		s.add(asm.JLT.Imm(asm.R0, int32(r.FirstPort), label), asm.JGT.Imm(asm.R0, int32(r.LastPort), label))
	}
}

// sortDHCP passes a server's messages for Linux's client (RFC 2131 §2). They can have any destination,
// so they are made broadcast frames, which Linux does not forward.
func (s *source) sortDHCP() {
	const clientPort, chaddr = 68, vector.UDPLen + 28
	s.add(asm.JEq.Imm(owner, int32(Weft), toWeft))
	s.unlessTransport(Rule{HasProto: true, Proto: vector.ProtoUDP, FirstPort: clientPort, LastPort: clientPort}, toWeft)
	s.add(asm.Mov.Reg(asm.R2, transport), asm.Add.Imm(asm.R2, chaddr))
	s.move(asm.FnXdpLoadBytes, clientAt, 6, toWeft)
	s.unless(clientAt, s.Lessee[:], 48, toWeft)
	s.add(asm.StoreImm(asm.RFP, linkAt, -1, asm.Word), asm.StoreImm(asm.RFP, linkAt+4, -1, asm.Half), asm.Mov.Imm(asm.R2, 0))
	s.move(asm.FnXdpStoreBytes, linkAt, 6, toWeft)
	s.leave()
}

// leave jumps to Linux. It does so on a condition, since the verifier refuses code that nothing leads to.
func (s *source) leave() { s.add(asm.Mov.Imm(asm.R0, 0), asm.JEq.Imm(asm.R0, 0, toLinux)) }
