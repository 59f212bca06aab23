package packets

import (
	"net"
	"net/netip"

	"github.com/google/gopacket/layers"
)

// Host is a neighbour, of either IP version.
type Host struct {
	Addr netip.Addr
	MAC  net.HardwareAddr
}

// HostAt returns the host with an address and a MAC.
func HostAt(addr, mac string) Host { return Host{netip.MustParseAddr(addr), MAC(mac)} }

// Flags of a neighbour advertisement.
const Router, Solicited, Override = 0x80, 0x40, 0x20

// Ask returns the ARP request or neighbour solicitation by which h looks for an address.
func (h Host) Ask(target netip.Addr) []byte {
	if h.Addr.Is4() {
		return h.ARP(layers.ARPRequest, Host{target, layers.EthernetBroadcast})
	}
	return h.Solicit(SolicitedNode(target), target, layers.ICMPv6Option{Type: layers.ICMPv6OptSourceAddress, Data: h.MAC})
}

// Answer returns the ARP reply or neighbour advertisement by which h tells another host its MAC.
func (h Host) Answer(to Host) []byte {
	if h.Addr.Is4() {
		return h.ARP(layers.ARPReply, to)
	}
	return h.Advertise(to, Solicited|Override, layers.ICMPv6Option{Type: layers.ICMPv6OptTargetAddress, Data: h.MAC})
}

// Announce returns the frame by which h tells everyone its MAC, unasked.
func (h Host) Announce() []byte {
	if h.Addr.Is4() {
		return h.Ask(h.Addr)
	}
	return h.Advertise(HostAt("ff02::1", "33:33:00:00:00:01"), Override, layers.ICMPv6Option{Type: layers.ICMPv6OptTargetAddress, Data: h.MAC})
}

// ARP returns a message from h.
func (h Host) ARP(operation uint16, to Host) []byte {
	m := &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
		SourceHwAddress: h.MAC, SourceProtAddress: h.Addr.AsSlice(), DstHwAddress: to.MAC, DstProtAddress: to.Addr.AsSlice(),
	}
	if operation == layers.ARPRequest {
		m.DstHwAddress = make([]byte, 6)
	}
	return Serialize(&layers.Ethernet{SrcMAC: h.MAC, DstMAC: to.MAC, EthernetType: layers.EthernetTypeARP}, m)
}

// Solicit returns a neighbour solicitation from h.
func (h Host) Solicit(to Host, target netip.Addr, options ...layers.ICMPv6Option) []byte {
	return h.onLink(to).Frame(layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.ICMPv6TypeNeighborSolicitation << 8},
		&layers.ICMPv6NeighborSolicitation{TargetAddress: target.AsSlice(), Options: options})
}

// Advertise returns a neighbour advertisement of h.
func (h Host) Advertise(to Host, flags uint8, options ...layers.ICMPv6Option) []byte {
	return h.onLink(to).Frame(layers.IPProtocolICMPv6, &layers.ICMPv6{TypeCode: layers.ICMPv6TypeNeighborAdvertisement << 8},
		&layers.ICMPv6NeighborAdvertisement{Flags: flags, TargetAddress: h.Addr.AsSlice(), Options: options})
}

func (h Host) onLink(to Host) IP {
	return IP{Src: netip.AddrPortFrom(h.Addr, 0), Dst: netip.AddrPortFrom(to.Addr, 0), TTL: 255, SrcMAC: h.MAC, DstMAC: to.MAC}
}

// SolicitedNode returns the group in which an IPv6 address is looked for.
func SolicitedNode(addr netip.Addr) Host {
	a := addr.As16()
	return Host{
		netip.AddrFrom16([16]byte{0xff, 2, 11: 1, 0xff, a[13], a[14], a[15]}),
		net.HardwareAddr{0x33, 0x33, 0xff, a[13], a[14], a[15]},
	}
}
