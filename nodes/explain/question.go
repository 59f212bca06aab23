package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Ports for ends that are given none. No host picks the first, so it is in no flow.
const anySourcePort, anyDestinationPort = 65535, 9

// question is a packet that was never sent.
type question struct {
	conntrack.Tuple
	in             vector.Interface
	opens          bool
	ttl, dscp      uint8
	size           int // of the IP packet; 0 for the least
	srcMAC, dstMAC vector.MAC
}

func parseQuestion(c *control.Config, a *command.Args) (*question, error) {
	i, err := iface.Find(c, a.Text("interface"))
	if err != nil {
		return nil, err
	}
	q := &question{in: i.ID, opens: a.Has("syn"), srcMAC: vector.MAC{2, 0xfc, 0, 0, 0, 1}}
	var faults [6]error
	q.Proto, faults[0] = ip.ParseProtocol(a.Text("protocol"))
	q.Src, faults[1] = parseEnd(a.Text("source"), anySourcePort)
	q.Dst, faults[2] = parseEnd(a.Text("destination"), anyDestinationPort)
	number := func(name string, otherwise, low, high int) (int, error) {
		if v := a.Get(name); v != nil {
			return v.Within(low, high)
		}
		return otherwise, nil
	}
	var ttl, dscp int
	ttl, faults[3] = number("ttl", 64, 0, 255)
	dscp, faults[4] = number("dscp", 0, 0, 63)
	q.size, faults[5] = number("bytes", 0, vector.IP4Len, 65535)
	q.ttl, q.dscp = uint8(ttl), uint8(dscp)
	for name, mac := range map[string]*vector.MAC{"src-mac": &q.srcMAC, "dst-mac": &q.dstMAC} {
		if v := a.Get(name); v != nil {
			*mac = v.MAC
		}
	}
	switch err := cmp.Or(faults[:]...); {
	case err != nil:
		return nil, err
	case q.Src.Addr().Is4() != q.Dst.Addr().Is4():
		return nil, errors.New("the source and the destination must be of one IP version")
	case q.opens && q.Proto != vector.ProtoTCP:
		return nil, errors.New("only TCP has a syn")
	case q.Proto == vector.ProtoICMP || q.Proto == vector.ProtoICMP6: // an echo request, whose identifier is the source's port
		q.Proto, q.Dst = vector.ICMPProto(vector.Flags(ip.VersionOf(q.Dst.Addr()))), netip.AddrPortFrom(q.Dst.Addr(), q.Src.Port())
	case !vector.HasPorts(q.Proto):
		q.Src, q.Dst = netip.AddrPortFrom(q.Src.Addr(), 0), netip.AddrPortFrom(q.Dst.Addr(), 0)
	}
	return q, nil
}

func parseEnd(word string, port uint16) (netip.AddrPort, error) {
	end, err := netip.ParseAddrPort(word)
	if err != nil {
		addr, _ := netip.ParseAddr(word)
		end = netip.AddrPortFrom(addr, port)
	}
	if addr := end.Addr(); !addr.IsValid() || addr.Is4In6() || addr.Zone() != "" {
		return end, fmt.Errorf("%s is not an end such as 10.0.0.5, 10.0.0.5:443 or [2001:db8::5]:443", command.Quote(word))
	}
	return end, nil
}

// groupMAC returns the MAC of a multicast group or of the limited broadcast, and otherwise zero.
func groupMAC(dst netip.Addr) vector.MAC {
	switch a := dst.As16(); {
	case dst == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return vector.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	case !dst.IsMulticast():
		return vector.MAC{}
	case dst.Is4():
		return vector.MAC{1, 0, 0x5e, a[13] & 0x7f, a[14], a[15]}
	default:
		return vector.MAC{0x33, 0x33, a[12], a[13], a[14], a[15]}
	}
}

// frame makes the packet, as the next of a flow if it has one. IPv4 may not be fragmented.
func (q *question) frame(flow *ownFlow) []byte {
	src, dst, proto := q.Src.Addr().AsSlice(), q.Dst.Addr().AsSlice(), layers.IPProtocol(q.Proto)
	link := &layers.Ethernet{SrcMAC: q.srcMAC[:], DstMAC: q.dstMAC[:], EthernetType: layers.EthernetTypeIPv4}
	var network interface {
		gopacket.NetworkLayer
		gopacket.SerializableLayer
	} = &layers.IPv4{Version: 4, TOS: q.dscp << 2, TTL: q.ttl, Flags: layers.IPv4DontFragment, Protocol: proto, SrcIP: src, DstIP: dst}
	if q.Src.Addr().Is6() {
		link.EthernetType = layers.EthernetTypeIPv6
		network = &layers.IPv6{Version: 6, TrafficClass: q.dscp << 2, HopLimit: q.ttl, NextHeader: proto, SrcIP: src, DstIP: dst}
	}
	header, checksumAt := q.transport(flow)
	l4 := vector.EthernetLen + ip.VersionOf(q.Src.Addr()).HeaderLen()
	segment := slices.Concat(header, make([]byte, max(vector.EthernetLen+q.size-l4-len(header), 0)))
	buffer := gopacket.NewSerializeBuffer()
	// It fails only for addresses of the wrong length.
	_ = gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, link, network, gopacket.Payload(segment))
	frame := buffer.Bytes()
	if segment = frame[l4:][:len(segment)]; q.Proto == vector.ProtoUDP {
		segment[4], segment[5] = byte(len(segment)>>8), byte(len(segment))
	}
	if checksumAt > 0 {
		vector.PseudoHeader(frame[vector.EthernetLen:], q.Proto, len(segment)).Seal(segment, checksumAt)
	}
	return frame
}

func (q *question) transport(flow *ownFlow) (header []byte, checksumAt int) {
	var h vector.TCP
	h.Fill(q.Src.Port(), q.Dst.Port(), 0, 0, vector.SYN)
	switch q.Proto {
	case vector.ProtoTCP:
		if flow != nil && !q.opens {
			seq, ack, flags := flow.Next(flow.direction)
			h.Fill(q.Src.Port(), q.Dst.Port(), seq, ack, flags)
		}
		h[vector.TCPWindow] = 0xff
		return h[:], vector.TCPChecksum
	case vector.ProtoICMP, vector.ProtoICMP6:
		var echo vector.ICMP
		echo.Fill(map[uint8]uint8{vector.ProtoICMP: vector.ICMPEcho, vector.ProtoICMP6: vector.ICMP6Echo}[q.Proto], 0, uint32(q.Src.Port())<<16)
		return echo[:], vector.ICMPChecksum
	case vector.ProtoUDP:
		return h[:vector.UDPLen], vector.UDPChecksum
	}
	return h[:12], 0 // ports, if it has any, and room for the rest of a short header
}
