package neighbor

import (
	"net/netip"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Neighbour solicitations and advertisements (RFC 4861 §4.3 and §4.4).
const (
	discoveryLen      = vector.ICMPLen + 16
	discoveryHopLimit = 255
	macOptionLen      = 8
	optionSourceMAC   = 1
	optionTargetMAC   = 2

	flagRouter    = 1 << 31
	flagSolicited = 1 << 30
	flagOverride  = 1 << 29
)

type discovery struct {
	kind     uint8
	flags    uint32
	src, dst netip.Addr
	target   netip.Addr
	to       vector.MAC // used only if dst is unicast
}

func (m *discovery) emit(b *dataplane.Batch, edge dataplane.Edge, link *iface.Link) {
	header := ip.Header{Src: m.src, Dst: m.dst, Proto: vector.ProtoICMP6, TTL: discoveryHopLimit}
	p, message := header.Emit(b, edge, discoveryLen+macOptionLen)
	if p == nil {
		return
	}
	(*vector.ICMP)(message).Fill(m.kind, 0, m.flags)
	*(*[16]byte)(message[vector.ICMPLen:]) = m.target.As16()
	option := message[discoveryLen:]
	if option[0], option[1] = optionSourceMAC, 1; m.kind == vector.ICMP6NeighborAdvert {
		option[0] = optionTargetMAC
	}
	copy(option[2:], link.MAC[:])
	ip.Seal(b, p, vector.ICMPChecksum)
	if dst := m.dst.As16(); m.dst.IsMulticast() {
		m.to = vector.MAC{0x33, 0x33, dst[12], dst[13], dst[14], dst[15]} // RFC 2464 §7
	}
	(*vector.Ethernet)(b.Bytes(p.Start, p.L3)).Fill(m.to, link.MAC, vector.TypeIP6)
	p.Out = link.ID
}

func solicitedNode(addr netip.Addr) netip.Addr {
	a := addr.As16()
	return netip.AddrFrom16([16]byte{0xff, 2, 11: 1, 0xff, a[13], a[14], a[15]})
}

func solicitNeighbor(b *dataplane.Batch, link *iface.Link, router *ip.Router, source netip.Addr, e *entry, directed bool) {
	if !router.Owns(link.ID, source) {
		addresses := router.Addresses(link.ID)
		source = addresses[len(addresses)-1].Addr()
	}
	m := discovery{kind: vector.ICMP6NeighborSolicit, src: source, dst: solicitedNode(e.addr), target: e.addr}
	if directed {
		m.dst, m.to = e.addr, e.mac
	}
	m.emit(b, solicit, link)
}

// findMAC returns the MAC in the option of a kind, or the zero MAC. It fails on a malformed list.
func findMAC(options []byte, kind uint8) (mac vector.MAC, ok bool) {
	for len(options) > 0 {
		if len(options) < 2 || options[1] == 0 || 8*int(options[1]) > len(options) {
			return mac, false
		}
		if options[0] == kind {
			if mac = vector.MAC(options[2:]); options[1] != 1 || !station(mac) {
				return mac, false
			}
		}
		options = options[8*int(options[1]):]
	}
	return mac, true
}

// receiveDiscovery validates by RFC 4861 §7.1, and acts by §7.2.3 to §7.2.5.
func (d *Directory) receiveDiscovery(b *dataplane.Batch, r dataplane.Row, link *iface.Link) dataplane.Edge {
	h, message := b.ICMP(r), b.Segment(r)
	if len(message) < discoveryLen || h.Code() != 0 || b.IP6(r).HopLimit() != discoveryHopLimit {
		return malformed
	}
	// Extension headers serve only to slip past a switch's filters (RFC 6980).
	if b.L4[r]-b.L3[r] != vector.IP6Len || !station(*b.Ethernet(r).Src()) {
		return malformed
	}
	m := discovery{kind: h.Type(), flags: h.Rest(), target: netip.AddrFrom16([16]byte(message[vector.ICMPLen:]))}
	m.src, m.dst = b.Addresses(r)
	option := uint8(optionSourceMAC)
	if m.kind == vector.ICMP6NeighborAdvert {
		option = optionTargetMAC
	}
	mac, ok := findMAC(message[discoveryLen:], option)
	switch {
	case !ok || !ip.Unicast(m.target):
		return malformed
	case m.kind == vector.ICMP6NeighborAdvert:
		return d.advertised(b, link, &m, mac)
	case m.src.IsUnspecified() && (mac != vector.MAC{} || m.dst != solicitedNode(m.target)):
		return malformed
	case !d.router.Owns(link.ID, m.target):
		return heard
	case d.router.Owns(link.ID, m.src):
		return conflict
	}
	advert := discovery{kind: vector.ICMP6NeighborAdvert, flags: flagRouter | flagSolicited | flagOverride,
		src: m.target, dst: m.src, target: m.target, to: *b.Ethernet(r).Src()}
	if m.src.IsUnspecified() { // another host wants our address
		advert.dst, advert.flags = netip.IPv6LinkLocalAllNodes(), flagRouter|flagOverride
	} else if mac != (vector.MAC{}) {
		advert.to = mac
		d.learned.learn(link, m.src, mac, question, b.Now)
	}
	if !d.host.answers(link.ID, m.target) {
		advert.emit(b, emitReply, link)
	}
	return heard
}

func (d *Directory) advertised(b *dataplane.Batch, link *iface.Link, m *discovery, mac vector.MAC) dataplane.Edge {
	solicited := m.flags&flagSolicited != 0
	switch {
	case solicited && m.dst.IsMulticast():
		return malformed
	case d.router.Owns(link.ID, m.target):
		return conflict
	}
	_, word := d.learned.find(keyOf(link.Epoch, m.target))
	known := vector.MACFromWord(word)
	if mac == (vector.MAC{}) { // an answer to a directed probe need not repeat it
		mac = known
	}
	how := hint
	if trusted := m.flags&flagOverride != 0 || mac == known; trusted && solicited {
		how = answer
	} else if trusted {
		how = claim
	}
	if mac != (vector.MAC{}) {
		d.learn(link, m.target, mac, how, b.Now)
	}
	return heard
}
