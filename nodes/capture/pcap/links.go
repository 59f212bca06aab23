package pcap

import (
	"encoding/binary"

	"weft/vector"
)

type linkType uint16

const (
	linkNull     linkType = 0
	linkEthernet linkType = 1
	linkOldRaw   linkType = 12
	linkRaw      linkType = 101
	linkLoop     linkType = 108
	linkCooked   linkType = 113
	linkIP4      linkType = 228
	linkIP6      linkType = 229
	linkCooked2  linkType = 276
)

// headerLen returns the length of the link's own header, or -1 if the link is unknown.
func (l linkType) headerLen() int {
	switch l {
	case linkOldRaw, linkRaw, linkIP4, linkIP6:
		return 0
	case linkNull, linkLoop:
		return 4
	case linkEthernet:
		return vector.EthernetLen
	case linkCooked:
		return 16
	case linkCooked2:
		return 20
	}
	return -1
}

func (l linkType) supported() bool { return l.headerLen() >= 0 }

// FrameLen returns the length of the packet as an Ethernet frame. One that is too short for its
// own link's header becomes a frame that is too short.
func (r *Record) FrameLen() int {
	if len(r.Data) < r.link.headerLen() {
		return min(len(r.Data), vector.EthernetLen-1)
	}
	return vector.EthernetLen + len(r.Data) - r.link.headerLen()
}

// CopyFrame writes the packet as an Ethernet frame, of [Record.FrameLen] bytes.
func (r *Record) CopyFrame(frame []byte) {
	if r.link == linkEthernet || len(frame) < vector.EthernetLen {
		copy(frame, r.Data)
		return
	}
	etherType, packet := r.Network()
	(*vector.Ethernet)(frame).Fill(vector.MAC{2, 0xfc, 5: 1}, vector.MAC{2, 0xfc, 5: 2}, etherType)
	copy(frame[vector.EthernetLen:], packet)
}

// Network returns what follows the link's header, and its EtherType or 0.
func (r *Record) Network() (etherType uint16, packet []byte) {
	if len(r.Data) < r.link.headerLen() {
		return 0, nil
	}
	header, packet := r.Data[:r.link.headerLen()], r.Data[r.link.headerLen():]
	switch {
	case r.link == linkEthernet:
		etherType = (*vector.Ethernet)(header).Type()
	case r.link == linkCooked:
		etherType = binary.BigEndian.Uint16(header[14:])
	case r.link == linkCooked2:
		etherType = binary.BigEndian.Uint16(header)
	// The loopback header's family differs from system to system, in value and in byte order.
	case len(packet) > 0 && packet[0]>>4 == 4:
		etherType = vector.TypeIP4
	case len(packet) > 0 && packet[0]>>4 == 6:
		etherType = vector.TypeIP6
	}
	return etherType, packet
}
