package filter

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"weft/cli/command"
	"weft/conntrack"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

const summary = "host, net, port, portrange, src, dst, proto, tcp, udp, icmp, icmp6, ip, ip6 and from"

func (p *parser) condition() test {
	if word := p.peek(); slices.Contains(p.options, word) {
		return p.fail(word + " belongs to the command, and goes before the filter")
	} else if slices.Contains([]string{"arp", "ether", "vlan", "broadcast", "multicast", "less", "greater"}, word) && p.flows {
		return p.fail(word + " is about packets, and not about flows")
	} else if slices.Contains([]string{"to", "table", "state", "nat"}, word) && !p.flows {
		return p.fail(word + " is about flows, and not about packets")
	}
	switch word := p.accept("from", "to", "table", "state", "nat", "vlan", "less", "greater", "ether", "broadcast", "multicast"); word {
	case "from":
		return p.values(func() test { return p.interfaceIs(in) })
	case "to":
		return p.values(func() test { return p.interfaceIs(out) })
	case "table":
		return p.values(p.tableIs)
	case "state":
		return p.values(p.stateIs)
	case "nat":
		return not(is(outsidePort, absent))
	case "vlan":
		if _, err := strconv.Atoi(p.peek()); err == nil {
			return is(vlan, p.number(4095))
		}
		return not(is(vlan, absent))
	case "less":
		p.needColumns = true
		return between(length, 0, p.number(absent))
	case "greater":
		p.needColumns = true
		return between(length, p.number(absent), absent)
	case "ether":
		return p.ether()
	case "broadcast", "multicast":
		return p.group(word)
	}
	return p.qualified()
}

// qualified reads a protocol, or a condition on addresses or ports, or both, as in "tcp dst port 80".
func (p *parser) qualified() test {
	word := p.peek()
	kind, header := protocolNamed(word)
	if kind != nil {
		if p.take(""); p.peek() == "[" {
			return and(kind, p.comparison(header))
		} else if word == "ip6" && p.accept("multicast") != "" {
			return within(destination, destination, netip.MustParsePrefix("ff00::/8"))
		} else if word == "ip" && p.accept("multicast") != "" {
			return and(kind, within(destination, destination, netip.MustParsePrefix("224.0.0.0/4")))
		}
	}
	read := p.reader()
	switch {
	case read != nil && kind != nil:
		return p.values(func() test { return and(kind, read()) })
	case read != nil:
		return p.values(read)
	case kind != nil:
		p.latest = nil
		return kind
	case p.latest != nil:
		return p.latest()
	}
	return p.fail(command.Quote(p.take("a condition")) + " is not a condition; those start with words such as " + summary)
}

// protocolNamed returns nil if the word names none.
func protocolNamed(word string) (test, layer) {
	if kind, ok := map[string]uint32{"ip": vector.TypeIP4, "ip6": vector.TypeIP6, "arp": vector.TypeARP}[word]; ok {
		return is(etherType, kind), network
	} else if !slices.Contains(ip.ProtocolNames(), word) {
		return nil, 0
	}
	number, _ := ip.ParseProtocol(word)
	return is(protocol, uint32(number)), transport
}

// reader takes words such as "src host", and returns what reads their value, or nil if there are none.
func (p *parser) reader() func() test {
	ends := []end{source, destination}
	if p.flows {
		ends = append(ends, outside)
	}
	side := p.accept("src", "dst", "sport", "dport")
	what := side
	if side != "" {
		ends = []end{end(strings.Index("sd", side[:1]))}
	}
	if !strings.HasSuffix(side, "port") {
		what = p.accept("host", "net", "port", "portrange", "proto")
	}
	either := func(each func(end) test) test {
		t := each(ends[0])
		for _, e := range ends[1:] {
			t = or(t, each(e))
		}
		return t
	}
	switch {
	case what == "proto":
		return p.protocolIs
	case strings.Contains(what, "port"):
		return func() test {
			low, high := p.ports()
			return either(func(e end) test { return between(srcPort+field(e), low, high) })
		}
	case what != "" || side != "":
		return func() test {
			network := p.prefix()
			if side != "" {
				return within(ends[0], ends[0], network)
			} else if p.flows {
				return or(within(source, destination, network), within(outside, outside, network))
			}
			return within(source, destination, network)
		}
	}
	return nil
}

func (p *parser) protocolIs() test {
	number, err := ip.ParseProtocol(strings.TrimPrefix(p.take("a protocol"), `\`))
	if err != nil {
		return p.fail(err.Error())
	} else if number == vector.ProtoICMP { // as in the firewall's rules
		return or(is(protocol, vector.ProtoICMP), is(protocol, vector.ProtoICMP6))
	}
	return is(protocol, uint32(number))
}

func (p *parser) interfaceIs(which field) test {
	if p.needColumns = true; p.accept("local") != "" {
		return is(which, uint32(vector.Local))
	}
	i, err := iface.Find(p.config, p.take("an interface"))
	if err != nil {
		return p.fail(err.Error())
	}
	p.virtual = p.virtual || i.Virtual()
	return is(which, uint32(i.ID))
}

func (p *parser) tableIs() test {
	vrf, err := ip.ParseTable(p.config, new(p.value("number")))
	if err != nil {
		return p.fail(err.Error())
	}
	return or(is(srcTable, uint32(vrf)), is(dstTable, uint32(vrf)))
}

func (p *parser) stateIs() test {
	name, t := strings.ToLower(p.take("a state")), not(all)
	var names []string
	for s := range conntrack.States {
		if s.String() == name {
			t = or(t, is(state, uint32(s)))
		}
		if !slices.Contains(names, s.String()) {
			names = append(names, s.String())
		}
	}
	if !slices.Contains(names, name) {
		return p.fail("unknown state " + command.Quote(name) + "; it is one of " + strings.Join(names, ", "))
	}
	return t
}

// value reads a word as commands do.
func (p *parser) value(kind string) command.Value {
	v, err := command.Parse(kind, p.take("the "+kind))
	if err != nil {
		p.fail(err.Error())
	}
	return v
}

func (p *parser) prefix() netip.Prefix {
	if v := p.value("prefix"); v.Prefix.IsValid() {
		return v.Prefix
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

func (p *parser) ports() (low, high uint32) {
	for _, transport := range []string{"tcp", "udp"} {
		if word := p.peek(); word >= "a" { // the name of a service
			if port, err := net.LookupPort(transport, word); err == nil {
				p.take("")
				return uint32(port), uint32(port)
			}
		}
	}
	v := p.value("ports")
	return v.Low, v.High
}
