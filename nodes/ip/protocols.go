package ip

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"weft/vector"
)

var protocolNames = [256]string{
	vector.ProtoICMP: "icmp", 2: "igmp", 4: "ipip", vector.ProtoTCP: "tcp", vector.ProtoUDP: "udp", 41: "ipv6",
	47: "gre", 50: "esp", vector.ProtoAH: "ah", vector.ProtoICMP6: "icmp6", 89: "ospf", 103: "pim", 112: "vrrp",
	115: "l2tp", vector.ProtoSCTP: "sctp", vector.ProtoUDPLite: "udplite",
}

// ProtocolName returns the name of an IP protocol, or its number if it has none.
func ProtocolName(proto uint8) string {
	if name := protocolNames[proto]; name != "" {
		return name
	}
	return strconv.Itoa(int(proto))
}

// ProtocolNames lists the protocols that have names.
func ProtocolNames() []string {
	return slices.DeleteFunc(slices.Clone(protocolNames[:]), func(name string) bool { return name == "" })
}

// ParseProtocol takes a name or a number.
func ParseProtocol(word string) (uint8, error) {
	if n, err := strconv.ParseUint(word, 10, 8); err == nil {
		return uint8(n), nil
	}
	name := strings.ToLower(word)
	if name == "icmpv6" || name == "ipv6-icmp" {
		return vector.ProtoICMP6, nil
	}
	if i := slices.Index(protocolNames[:], name); i > 0 {
		return uint8(i), nil
	}
	return 0, fmt.Errorf("unknown protocol %q; give a number up to 255, or one of %s", word, strings.Join(ProtocolNames(), ", "))
}
