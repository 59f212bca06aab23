package bpf

import (
	"encoding/binary"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"weft/vector"
)

// source writes the instructions for a policy. With an empty one, the whole program is
//
//	return bpf_redirect_map(&sockets, ctx->rx_queue_index, XDP_DROP);
//
// A queue that has no socket drops, rather than let packets pass the firewall through Linux.
type source struct {
	*Policy
	sockets *ebpf.Map
	owners  [2]*ebpf.Map // of IPv4 and IPv6 addresses
	readTag int64        // the kernel's number for the function that does, or 0

	text   asm.Instructions
	labels int
}

// Headers are copied to the stack, since a process without CAP_PERFMON may not compute pointers into a packet.
const (
	linkAt    int16 = -16 // the Ethernet header, and two bytes more for a VLAN
	typeAt          = linkAt + 12
	networkAt       = linkAt - vector.IP6Len
	portsAt         = networkAt - 8
	clientAt        = portsAt - 8 // the MAC in a DHCP message
)

// The registers that calls preserve.
const context, owner, protocol, transport = asm.R6, asm.R7, asm.R8, asm.R9

// Where the program ends.
const toWeft, toLinux = "weft", "linux"

const xdpDrop, xdpPass = 1, 2 // from enum xdp_action

func (s *source) instructions() asm.Instructions {
	s.add(asm.Mov.Reg(context, asm.R1))
	if s.readTag != 0 {
		s.restoreTag()
	}
	if s.Leaves() {
		s.sort()
	}
	const rxQueueIndex = 16 // in struct xdp_md
	s.mark(toWeft)
	s.add(asm.LoadMem(asm.R2, context, rxQueueIndex, asm.Word), asm.LoadMapPtr(asm.R1, s.sockets.FD()),
		asm.Mov.Imm(asm.R3, xdpDrop), asm.FnRedirectMap.Call(), asm.Return())
	if s.Leaves() {
		s.mark(toLinux)
		s.add(asm.Mov.Imm(asm.R0, xdpPass), asm.Return())
	}
	return s.text
}

func (s *source) makeMaps() (err error) {
	if !s.Leaves() {
		return nil
	}
	for i, size := range []uint32{4, 16} {
		s.owners[i], err = ebpf.NewMap(&ebpf.MapSpec{
			Name: "weft_addresses", Type: ebpf.Hash, KeySize: size, ValueSize: 1, MaxEntries: uint32(len(s.Addresses) + 1),
		})
		if err != nil {
			return err
		}
	}
	for addr, whose := range s.Addresses {
		if err := s.owners[addr.BitLen()/128].Put(addr.AsSlice(), whose); err != nil {
			return err
		}
	}
	return nil
}

// close leaves the maps to the program.
func (s *source) close() {
	for _, m := range s.owners {
		_ = m.Close()
	}
}

func (s *source) add(more ...asm.Instruction) { s.text = append(s.text, more...) }

// mark places a label, and spoils R0.
func (s *source) mark(label string) { s.add(asm.Mov.Imm(asm.R0, 0).WithSymbol(label)) }

// block writes instructions that can jump to their own end.
func (s *source) block(write func(end string)) {
	s.labels++
	end := fmt.Sprint("end", s.labels)
	write(end)
	s.mark(end)
}

// wipe zeroes the stack. A process without CAP_PERFMON may not hand a helper any that is unset.
func (s *source) wipe(from int16) {
	s.add(asm.Mov.Imm(asm.R0, 0))
	for at := from; at < 0; at += 8 {
		s.add(asm.StoreMem(asm.RFP, at, asm.R0, asm.DWord))
	}
}

func (s *source) point(r asm.Register, at int16) {
	s.add(asm.Mov.Reg(r, asm.RFP), asm.Add.Imm(r, int32(at)))
}

// move calls a helper that copies between the stack, and the frame from the offset in R2.
func (s *source) move(helper asm.BuiltinFunc, at int16, length int32, failed string) {
	s.point(asm.R3, at)
	s.add(asm.Mov.Reg(asm.R1, context), asm.Mov.Imm(asm.R4, length), helper.Call(), asm.JNE.Imm(asm.R0, 0, failed))
}

// fetch copies part of the frame to the stack. A frame that is too short is weft's to count.
func (s *source) fetch(offset int32, at int16, length int32) {
	s.add(asm.Mov.Imm(asm.R2, offset))
	s.move(asm.FnXdpLoadBytes, at, length, toWeft)
}

// field reads a number in network order from the stack into R0.
func (s *source) field(at int16, size asm.Size) {
	if s.add(asm.LoadMem(asm.R0, asm.RFP, at, size)); size != asm.Byte {
		s.add(asm.HostTo(asm.BE, asm.R0, size))
	}
}

// unless jumps if the stack does not have the first so many bits of these bytes.
func (s *source) unless(at int16, bytes []byte, bits int, label string) {
	for ; bits > 0; at, bytes, bits = at+2, bytes[2:], bits-16 {
		mask := int32(0xffff &^ (0xffff >> min(bits, 16)))
		s.field(at, asm.Half)
		s.add(asm.And.Imm(asm.R0, mask), asm.JNE.Imm(asm.R0, int32(binary.BigEndian.Uint16(bytes))&mask, label))
	}
}
