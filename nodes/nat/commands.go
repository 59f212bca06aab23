package nat

import (
	"errors"
	"fmt"
	"net/netip"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

func setRealms(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	switch {
	case a.Get("inside") == nil && a.Get("outside") == nil:
		return errors.New("give `in <interface>`, `out <interface>` or both")
	case a.Text("inside") == a.Text("outside"):
		return errors.New("an interface cannot be both inside and outside")
	}
	for realm, key := range [...]string{track.Inside: "inside", track.Outside: "outside"} {
		if key == "" || a.Get(key) == nil {
			continue
		}
		i, err := iface.Find(tx.Config, a.Text(key))
		if err != nil {
			return err
		}
		switch old, realm := s.realms[i.ID], track.Realm(realm); {
		case a.Has("del") && old != realm:
			return fmt.Errorf("%s is not an %s interface", i.Name, key)
		case a.Has("del"):
			delete(s.realms, i.ID)
		case old != track.Neither && old != realm:
			return fmt.Errorf("%s is on the other side; take that back first, with `del`", i.Name)
		default:
			s.realms[i.ID] = realm
		}
	}
	return nil
}

func hostAddress(addr netip.Addr) error {
	if !addr.Is4() || !ip.Unicast(addr) {
		return fmt.Errorf("%v is not the IPv4 address of one host", addr)
	}
	return nil
}

func changeAddresses(tx *control.Tx, a *command.Args) error {
	s, p := control.Edit[*Settings](tx), a.Get("first").Prefix
	if err := hostAddress(p.Addr()); err != nil {
		return err
	}
	first, count := p.Addr(), int64(1)<<(32-p.Bits())
	if last := a.Get("last"); last != nil {
		if err := hostAddress(last.Addr()); err != nil {
			return err
		} else if count > 1 || last.Addr().Less(first) {
			return errors.New("a range goes from one address up to another")
		}
		count = int64(vector.Number4(last.Addr())-vector.Number4(first)) + 1
	}
	for addr := first; count > 0; addr, count = addr.Next(), count-1 {
		switch err := hostAddress(addr); {
		case err != nil:
			return err
		case a.Has("del") && !s.addresses[addr]:
			return fmt.Errorf("%v is not in the pool", addr)
		case a.Has("del"):
			delete(s.addresses, addr)
			s.claim(tx, addr, -1)
		case s.addresses[addr]:
		case len(s.addresses) == MaxAddresses:
			return fmt.Errorf("the pool holds at most %d addresses", MaxAddresses)
		default:
			s.addresses[addr] = true
			s.claim(tx, addr, 1)
		}
	}
	return nil
}

func changeMasquerade(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	i, err := iface.Find(tx.Config, a.Text("interface"))
	switch {
	case err != nil:
		return err
	case !a.Has("del"):
		s.masquerade[i.ID] = true
	case s.masquerade[i.ID]:
		delete(s.masquerade, i.ID)
	default:
		return fmt.Errorf("the address of %s is not in the pool", i.Name)
	}
	return nil
}

func parseStatic(c *control.Config, a *command.Args) (o outer, local vector.Endpoint, err error) {
	if external := a.Get("external"); external != nil {
		o.addr, err = external.Addr(), hostAddress(external.Addr())
	} else if i, missing := iface.Find(c, a.Text("interface")); missing == nil {
		o.uplink = i.ID
	} else {
		err = missing
	}
	vrf, noTable := ip.ParseTable(c, a.Get("table"))
	if err := errors.Join(err, noTable, hostAddress(a.Get("local").Addr())); err != nil {
		return o, 0, err
	} else if o.addr == a.Get("local").Addr() && vrf == 0 {
		return o, 0, errors.New("the local and the external address are the same")
	}
	var ports [2]int
	if a.Has("tcp") || a.Has("udp") {
		if o.proto = vector.ProtoUDP; a.Has("tcp") {
			o.proto = vector.ProtoTCP
		}
		for i, key := range [...]string{"local-port", "external-port"} {
			if ports[i], err = a.Get(key).Within(1, 65535); err != nil {
				return o, 0, err
			}
		}
	}
	o.port = uint16(ports[1])
	return o, vector.NewEndpoint(vector.Number4(a.Get("local").Addr()), uint16(ports[0])).In(vrf), nil
}

func changeStatic(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	o, local, err := parseStatic(tx.Config, a)
	claims := 1
	switch old, exists := s.statics[o]; {
	case err != nil:
		return err
	case exists && old != local:
		return fmt.Errorf("that external end has another mapping: %s", describeStatic(tx.Config, o, old))
	case a.Has("del") && !exists:
		return errors.New("there is no such mapping")
	case a.Has("del"):
		claims = -1
		delete(s.statics, o)
	case exists:
		return nil
	case len(s.statics) == MaxStatics:
		return fmt.Errorf("there can be at most %d static mappings", MaxStatics)
	default:
		s.statics[o] = local
	}
	if o.addr.IsValid() {
		s.claim(tx, o.addr, claims)
	}
	return nil
}

// number is a setting that is a number, or else its default.
type number struct {
	words, name string
	otherwise   string
	help        string
	low, high   int
	of          func(*Settings) *int
}

func numbers() []number {
	return []number{{
		"session limit", "flows", "default",
		"Limit the translated flows of all workers together. By default only the flow table does, which grows to hold this many.",
		1, conntrack.MaxFlows, func(s *Settings) *int { return &s.sessions },
	}, {
		"port-block size", "ports", "off",
		"Give each subscriber its ports in logged blocks. It is off by default, and needs `weft run --state-dir`. A change ends all dynamic mappings.",
		minBlockSize, dynamicPorts, func(s *Settings) *int { return &s.blockSize },
	}, {
		"quota ports", "ports", "default",
		"Limit the ports that a subscriber has for each protocol. The default is 8 blocks, or no limit without blocks.",
		1, dynamicPorts, func(s *Settings) *int { return &s.portQuota },
	}, {
		"quota flows", "flows", "default",
		"Limit the flows of a subscriber's dynamic mappings. The default is 4 for each port of its quota, if it has one.",
		1, conntrack.MaxFlows, func(s *Settings) *int { return &s.flowQuota },
	}, {
		"mss-clamping", "bytes", "mtu | off",
		"Lower the segment size that translated SYNs offer. The default is to fit the outside interface's MTU.",
		88, 65495, func(s *Settings) *int { return &s.mss },
	}}
}

func (n number) command() control.Command {
	return control.Command{
		Syntax: fmt.Sprintf("set nat44 %s (<%s:number> | %s)", n.words, n.name, n.otherwise),
		Help:   n.help,
		Change: func(tx *control.Tx, a *command.Args) (err error) {
			s := control.Edit[*Settings](tx)
			if *n.of(s) = 0; a.Get(n.name) != nil {
				*n.of(s), err = a.Get(n.name).Within(n.low, n.high)
			} else if n.of(s) == &s.mss && a.Has("off") {
				s.mss = noClamping
			}
			return err
		},
	}
}
