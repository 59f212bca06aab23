package vector

import (
	"encoding/binary"
	"net"
)

// EtherTypes.
const (
	TypeIP4  = 0x0800
	TypeARP  = 0x0806
	TypeVLAN = 0x8100
	TypeIP6  = 0x86dd
	TypeQinQ = 0x88a8
)

// EthernetLen is the length of an untagged Ethernet header.
const EthernetLen = 14

// MAC is an Ethernet address.
type MAC [6]byte

// Group reports whether the address is broadcast or multicast.
func (m MAC) Group() bool { return m[0]&1 != 0 }

// Word returns the address as a number, for comparing and for storing atomically.
func (m MAC) Word() uint64 {
	return uint64(binary.LittleEndian.Uint32(m[:])) | uint64(binary.LittleEndian.Uint16(m[4:]))<<32
}

// MACFromWord undoes [MAC.Word]. It ignores the top 16 bits.
func MACFromWord(word uint64) MAC {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], word)
	return MAC(b[:])
}

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// Ethernet views an Ethernet header.
type Ethernet [EthernetLen]byte

func (h *Ethernet) Dst() *MAC        { return (*MAC)(h[0:]) }
func (h *Ethernet) Src() *MAC        { return (*MAC)(h[6:]) }
func (h *Ethernet) DstWord() uint64  { return binary.LittleEndian.Uint64(h[:]) << 16 >> 16 }
func (h *Ethernet) Type() uint16     { return binary.BigEndian.Uint16(h[12:]) }
func (h *Ethernet) SetType(t uint16) { binary.BigEndian.PutUint16(h[12:], t) }

// Fill writes the whole header.
func (h *Ethernet) Fill(dst, src MAC, etherType uint16) {
	*h.Dst(), *h.Src() = dst, src
	h.SetType(etherType)
}
