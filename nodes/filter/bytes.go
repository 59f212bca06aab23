package filter

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"weft/cli/command"
	"weft/vector"
)

// constants are tcpdump's names for offsets and values.
var constants = map[string]uint32{
	"tcpflags": 13, "tcp-fin": 1, "tcp-syn": 2, "tcp-rst": 4, "tcp-push": 8, "tcp-ack": 16, "tcp-urg": 32, "tcp-ece": 64, "tcp-cwr": 128,
	"icmptype": 0, "icmpcode": 1, "icmp-echoreply": 0, "icmp-unreach": 3, "icmp-redirect": 5, "icmp-echo": 8, "icmp-timxceed": 11,
	"icmp6type": 0, "icmp6code": 1, "icmp6-packettoobig": 2, "icmp6-echo": 128, "icmp6-echoreply": 129,
	"icmp6-routersolicit": 133, "icmp6-routeradvert": 134, "icmp6-neighborsolicit": 135, "icmp6-neighboradvert": 136,
}

func (p *parser) number(most uint32) uint32 { return p.numberIn(p.take("a number"), most) }

func (p *parser) numberIn(word string, most uint32) uint32 {
	if n, named := constants[strings.ToLower(word)]; named {
		return n
	}
	n, err := strconv.ParseUint(word, 0, 32)
	if err != nil || n > uint64(most) {
		p.fail(command.Quote(word) + " is not a number from 0 to " + strconv.Itoa(int(most)))
	}
	return uint32(n)
}

// bits reads a number, or several that are joined as in "(tcp-syn|tcp-ack)".
func (p *parser) bits() (n uint64) {
	if p.accept("(") == "" {
		return uint64(p.number(absent))
	}
	for more := true; more; more = p.accept("|") != "" {
		n |= uint64(p.number(absent))
	}
	p.expect(")")
	return n
}

// comparison reads what follows the protocol in "tcp[13] & 2 != 0".
func (p *parser) comparison(header layer) test {
	if p.flows {
		return p.fail("a flow has no bytes to compare")
	}
	p.needColumns = true
	p.expect("[")
	at, width, sized := strings.Cut(p.take("an offset"), ":")
	offset, size, mask := p.numberIn(at, 65535), uint32(1), ^uint64(0)
	if sized {
		size = p.numberIn(width, 4)
	}
	if p.expect("]"); p.accept("&") != "" {
		mask = p.bits()
	}
	sign := p.accept("=", "==", "!=", "<", "<=", ">", ">=")
	if sign == "" {
		return p.fail("bytes must be compared with a number, as in tcp[tcpflags] & tcp-syn != 0")
	}
	less, same, more := sign[0] == '<' || sign == "!=", strings.Contains(sign, "=") && sign != "!=", sign[0] == '>' || sign == "!="
	wanted := p.bits()
	return bytesAt(header, offset, size, func(n uint64) bool {
		n &= mask
		return less && n < wanted || same && n == wanted || more && n > wanted
	})
}

// ether reads what follows that word.
func (p *parser) ether() test {
	if p.needColumns = true; p.peek() == "[" {
		return p.comparison(link)
	}
	switch word := p.accept("proto", "broadcast", "multicast", "host", "src", "dst"); word {
	case "proto":
		return is(etherType, p.number(65535))
	case "broadcast", "multicast":
		return p.group(word)
	case "":
		return p.fail("ether goes on with host, src, dst, proto, broadcast or multicast")
	default:
		p.accept("host")
		return p.values(func() test {
			mac := p.value("mac").MAC
			to, from := macAt(0, mac), macAt(6, mac)
			return map[string]test{"host": or(to, from), "src": from, "dst": to}[word]
		})
	}
}

func (p *parser) group(word string) test {
	if p.needColumns = true; word == "broadcast" {
		return macAt(0, vector.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	}
	return bytesAt(link, 0, 1, func(first uint64) bool { return first&1 != 0 })
}

func macAt(offset uint32, mac vector.MAC) test {
	wanted := binary.BigEndian.Uint64(slices.Concat([]byte{0, 0}, mac[:]))
	return bytesAt(link, offset, uint32(len(mac)), func(n uint64) bool { return n == wanted })
}
