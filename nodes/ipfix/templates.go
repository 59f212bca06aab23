package ipfix

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"weft/conntrack"
	"weft/vector"
)

// element is an information element's number in IANA's registry, whose names these are.
type element uint16

const (
	octetDeltaCount                  element = 1
	packetDeltaCount                 element = 2
	protocolIdentifier               element = 4
	tcpControlBits                   element = 6
	sourceTransportPort              element = 7
	sourceIPv4Address                element = 8
	ingressInterface                 element = 10
	destinationTransportPort         element = 11
	destinationIPv4Address           element = 12
	egressInterface                  element = 14
	sourceIPv6Address                element = 27
	destinationIPv6Address           element = 28
	icmpTypeCodeIPv4                 element = 32
	interfaceName                    element = 82
	flowEndReason                    element = 136
	icmpTypeCodeIPv6                 element = 139
	flowStartMilliseconds            element = 152
	flowEndMilliseconds              element = 153
	postNATSourceIPv4Address         element = 225
	postNATDestinationIPv4Address    element = 226
	postNAPTSourceTransportPort      element = 227
	postNAPTDestinationTransportPort element = 228
	natEvent                         element = 230
	ingressVRFID                     element = 234
	egressVRFID                      element = 235
	natPoolID                        element = 283
	observationTimeMilliseconds      element = 323
	portRangeStart                   element = 361
	portRangeEnd                     element = 362
	natQuotaExceededEvent            element = 466
	maxSessionEntries                element = 471
	maxEntriesPerUser                element = 473
)

// record has the values of every template.
type record struct {
	conntrack.Tuple                 // as it came in; for ICMP the destination port is the type and code
	post            conntrack.Tuple // as it left
	path            conntrack.Path
	vrfs            [2]vector.VRF
	start, end      int64
	packets, bytes  uint64
	limit           uint32
	lastPort        uint16
	flags, reason   uint8
	event, quota    uint8
}

// append encodes some elements. It alone knows their lengths.
func (r *record) append(b []byte, elements []element) []byte {
	be := binary.BigEndian
	for _, e := range elements {
		switch e {
		case flowStartMilliseconds:
			b = be.AppendUint64(b, uint64(r.start/int64(time.Millisecond)))
		case flowEndMilliseconds, observationTimeMilliseconds:
			b = be.AppendUint64(b, uint64(r.end/int64(time.Millisecond)))
		case octetDeltaCount:
			b = be.AppendUint64(b, r.bytes)
		case packetDeltaCount:
			b = be.AppendUint64(b, r.packets)
		case sourceIPv4Address, sourceIPv6Address:
			b = appendAddress(b, r.Src, e == sourceIPv6Address)
		case destinationIPv4Address, destinationIPv6Address:
			b = appendAddress(b, r.Dst, e == destinationIPv6Address)
		case postNATSourceIPv4Address:
			b = appendAddress(b, r.post.Src, false)
		case postNATDestinationIPv4Address:
			b = appendAddress(b, r.post.Dst, false)
		case sourceTransportPort:
			b = be.AppendUint16(b, r.Src.Port())
		case destinationTransportPort, icmpTypeCodeIPv4, icmpTypeCodeIPv6:
			b = be.AppendUint16(b, r.Dst.Port())
		case postNAPTSourceTransportPort, portRangeStart:
			b = be.AppendUint16(b, r.post.Src.Port())
		case postNAPTDestinationTransportPort:
			b = be.AppendUint16(b, r.post.Dst.Port())
		case portRangeEnd:
			b = be.AppendUint16(b, r.lastPort)
		case tcpControlBits:
			b = be.AppendUint16(b, uint16(r.flags))
		case ingressInterface:
			b = be.AppendUint32(b, interfaceIndex(r.path.In))
		case egressInterface:
			b = be.AppendUint32(b, interfaceIndex(r.path.Out))
		case ingressVRFID:
			b = be.AppendUint32(b, uint32(r.vrfs[0]))
		case egressVRFID:
			b = be.AppendUint32(b, uint32(r.vrfs[1]))
		case natQuotaExceededEvent:
			b = be.AppendUint32(b, uint32(r.quota))
		case maxSessionEntries, maxEntriesPerUser:
			b = be.AppendUint32(b, r.limit)
		case natPoolID: // there is one pool
			b = be.AppendUint32(b, 0)
		case protocolIdentifier:
			b = append(b, r.Proto)
		case flowEndReason:
			b = append(b, r.reason)
		case natEvent:
			b = append(b, r.event)
		case interfaceName: // its length varies, and it is in no record of a worker's
		}
	}
	return b
}

func appendAddress(b []byte, end netip.AddrPort, six bool) []byte {
	bytes := end.Addr().As16()
	if six {
		return append(b, bytes[:]...)
	}
	return append(b, bytes[12:]...)
}

// interfaceIndex is 0 for the router itself, and for none.
func interfaceIndex(i vector.Interface) uint32 {
	if i >= vector.MaxInterfaces-1 {
		return 0
	}
	return uint32(i)
}

// layout numbers a template, from firstTemplateID. A takeover relies on these meaning the same in each version.
type layout uint8

const (
	flow4 layout = iota
	flow6
	flowNAT
	icmp4
	icmp6
	icmpNAT
	session
	block
	userQuota
	sessionQuota
	noPorts
	noAddresses
	layouts

	firstTemplateID = 256
	namesTemplateID = 512
)

type template struct {
	class    class
	elements []element
	length   int // of a record
}

func newTemplates() *[layouts]template {
	type list = []element
	flow := list{flowStartMilliseconds, flowEndMilliseconds, octetDeltaCount, packetDeltaCount,
		ingressInterface, egressInterface, ingressVRFID, egressVRFID, protocolIdentifier, flowEndReason}
	four, six := list{sourceIPv4Address, destinationIPv4Address}, list{sourceIPv6Address, destinationIPv6Address}
	ports, flags := list{sourceTransportPort, destinationTransportPort}, list{tcpControlBits}
	post := list{postNATSourceIPv4Address, postNATDestinationIPv4Address}
	postPorts := list{postNAPTSourceTransportPort, postNAPTDestinationTransportPort}
	event := list{observationTimeMilliseconds, natEvent}
	of := func(c class, parts ...list) template {
		elements := slices.Concat(parts...)
		return template{c, elements, len(new(record).append(nil, elements))}
	}
	return &[layouts]template{
		flow4:        of(flows, flow, four, ports, flags),
		flow6:        of(flows, flow, six, ports, flags),
		flowNAT:      of(flows, flow, four, ports, flags, post, postPorts),
		icmp4:        of(flows, flow, four, list{icmpTypeCodeIPv4}),
		icmp6:        of(flows, flow, six, list{icmpTypeCodeIPv6}),
		icmpNAT:      of(flows, flow, four, list{icmpTypeCodeIPv4}, post),
		session:      of(natSessions, event, four, ports, post, postPorts, list{protocolIdentifier, ingressVRFID}),
		block:        of(natEvents, event, list{sourceIPv4Address, postNATSourceIPv4Address, portRangeStart, portRangeEnd, ingressVRFID}),
		userQuota:    of(natEvents, event, list{natQuotaExceededEvent, maxEntriesPerUser, sourceIPv4Address, ingressVRFID}),
		sessionQuota: of(natEvents, event, list{natQuotaExceededEvent, maxSessionEntries}),
		noPorts:      of(natEvents, event, list{postNATSourceIPv4Address, protocolIdentifier}),
		noAddresses:  of(natEvents, event, list{natPoolID}),
	}
}
