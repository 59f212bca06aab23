package vector

import "encoding/binary"

// TagLen is the length of a VLAN tag.
const TagLen = 4

// Tagged views an Ethernet header that may have up to two VLAN tags.
type Tagged [EthernetLen + 2*TagLen]byte

// Tagged views the start of row r.
func (v *Vector) Tagged(r Row) *Tagged { return (*Tagged)(v.at(v.Start[r])) }

// Type returns the EtherType that follows so many tags.
func (h *Tagged) Type(tags int) uint16 { return binary.BigEndian.Uint16(h[12+tags*TagLen:]) }

// VLAN returns the VLAN of the tag that follows so many others.
func (h *Tagged) VLAN(tags int) uint16 { return binary.BigEndian.Uint16(h[14+tags*TagLen:]) & 0xfff }

// Untag takes out of row r so many bytes that follow its MACs.
func (v *Vector) Untag(r Row, over uint32) {
	macs := *(*[12]byte)(v.at(v.Start[r]))
	v.Start[r] += over
	*(*[12]byte)(v.at(v.Start[r])) = macs
}
