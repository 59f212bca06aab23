package neighbor

import (
	"net/netip"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// arp views a message of RFC 826, for IPv4 over Ethernet.
type arp [28]byte

const (
	arpPreamble = "\x00\x01\x08\x00\x06\x04\x00" // hardware, protocol, their lengths, and half the operation
	arpRequest  = 1
	arpReply    = 2
)

func (m *arp) operation() uint8      { return m[7] }
func (m *arp) senderMAC() vector.MAC { return vector.MAC(m[8:]) }
func (m *arp) sender() netip.Addr    { return netip.AddrFrom4([4]byte(m[14:])) }
func (m *arp) target() netip.Addr    { return netip.AddrFrom4([4]byte(m[24:])) }

func (m *arp) fill(operation uint8, senderMAC, targetMAC vector.MAC, sender, target netip.Addr) {
	copy(m[:], arpPreamble)
	m[7] = operation
	*(*vector.MAC)(m[8:]), *(*[4]byte)(m[14:]) = senderMAC, sender.As4()
	*(*vector.MAC)(m[18:]), *(*[4]byte)(m[24:]) = targetMAC, target.As4()
}

func requestARP(b *dataplane.Batch, link *iface.Link, source netip.Addr, e *entry, directed bool) {
	p := b.Emit(solicit, vector.EthernetLen+len(arp{}))
	if p == nil {
		return
	}
	if !source.IsValid() {
		source = netip.IPv4Unspecified()
	}
	dst := vector.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	if directed {
		dst = e.mac
	}
	frame := b.Bytes(p.Start, p.End)
	(*vector.Ethernet)(frame).Fill(dst, link.MAC, vector.TypeARP)
	(*arp)(frame[vector.EthernetLen:]).fill(arpRequest, link.MAC, vector.MAC{}, source, e.addr)
	p.Out = link.ID
}

func (d *Directory) receiveARP(b *dataplane.Batch, r dataplane.Row, link *iface.Link) dataplane.Edge {
	message := b.Datagram(r)
	if len(message) < len(arp{}) || string(message[:len(arpPreamble)]) != arpPreamble {
		return malformed
	}
	m := (*arp)(message)
	sender, mac, target := m.sender(), m.senderMAC(), m.target()
	probe := sender.IsUnspecified() // of a host that has no address yet (RFC 5227)
	if m.operation() != arpRequest && m.operation() != arpReply || !station(mac) || !probe && !ip.Unicast(sender) {
		return malformed
	}
	if d.router.Owns(link.ID, sender) {
		return conflict
	}
	ours, how := d.router.Owns(link.ID, target) || d.router.Route(d.router.VRF(link.ID), target).Kind == ip.Claimed && target != sender, claim
	if ours && m.operation() == arpRequest {
		how = question
	} else if m.operation() == arpReply && b.Flags[r]&vector.LinkGroup == 0 {
		how = answer
	}
	if !probe {
		d.learn(link, sender, mac, how, b.Now)
	}
	if how != question || d.host.answers(link.ID, target) {
		return heard
	}
	m.fill(arpReply, link.MAC, mac, target, sender)
	b.Ethernet(r).Fill(mac, link.MAC, vector.TypeARP)
	b.End[r], b.Cut[r], b.Out[r] = b.L3[r]+uint32(len(m)), 0, link.ID
	return reply
}
