package bpf

import (
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"weft/vector"
)

// The EtherTypes of IEEE 802.1Q and 802.1ad.
const typeVLAN, typeServiceVLAN = 0x8100, 0x88a8

// SeesTags reports whether the kernel can honour [Policy.Untagging].
func SeesTags() bool { return findTagReader() != 0 }

// findTagReader returns 0 before Linux 6.8, or if the kernel has no BTF.
func findTagReader() int64 {
	var function *btf.Func
	spec, err := btf.LoadKernelSpec()
	if err != nil || spec.TypeByName("bpf_xdp_metadata_rx_vlan_tag", &function) != nil {
		return 0
	}
	id, _ := spec.TypeID(function) // it is of this spec
	return int64(id)
}

// restoreTag finishes with a frame whose tag the driver keeps apart. Linux knows of the tag as it is.
func (s *source) restoreTag() {
	const tagLen, tagAt = 4, typeAt + 2
	s.wipe(linkAt)
	s.block(func(untagged string) {
		s.point(asm.R2, typeAt)
		s.point(asm.R3, tagAt)
		s.add(asm.Instruction{OpCode: asm.Call.Op(asm.ImmSource), Src: asm.PseudoKfuncCall, Constant: s.readTag},
			asm.JNE.Imm32(asm.R0, 0, untagged))
		s.field(tagAt, asm.Half) // it comes in the host's order, so this swaps it to the network's
		s.add(asm.StoreMem(asm.RFP, tagAt, asm.R0, asm.Half))
		s.sortVLANs()
		s.block(func(failed string) {
			s.add(asm.Mov.Imm(asm.R2, 0))
			s.move(asm.FnXdpLoadBytes, linkAt, 2*int32(len(vector.MAC{})), failed)
			s.add(asm.Mov.Reg(asm.R1, context), asm.Mov.Imm(asm.R2, -tagLen), asm.FnXdpAdjustHead.Call(),
				asm.JNE.Imm(asm.R0, 0, failed), asm.Mov.Imm(asm.R2, 0))
			s.move(asm.FnXdpStoreBytes, linkAt, vector.EthernetLen+2, failed)
			s.add(asm.Ja.Label(toWeft))
		})
		s.add(asm.Mov.Imm(asm.R0, xdpDrop), asm.Return())
	})
}

func (s *source) sortVLANs() {
	s.field(typeAt+2, asm.Half)
	s.add(asm.And.Imm(asm.R0, 1<<12-1))
	for _, r := range s.Rules {
		if r.VLAN != 0 {
			s.add(asm.JEq.Imm(asm.R0, int32(r.VLAN), toLinux))
		}
	}
}
