package ip

import (
	"fmt"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

func addAddress(tx *control.Tx, a *command.Args) error {
	address, err := parseAddress(tx, a)
	if err != nil {
		return err
	}
	p := address.Prefix
	if broadcast, _ := broadcastOf(p); !Unicast(p.Addr()) || p.Addr() == broadcast || p.Bits() == 0 {
		return fmt.Errorf("%v cannot be the address of an interface", p)
	}
	s := control.Edit[*Settings](tx)
	for _, other := range s.addresses {
		here := other.Interface == address.Interface
		switch {
		case other == address:
			return nil
		case linkLocal(p.Addr()) && !here:
		case other.Prefix.Addr() == p.Addr(), other.Prefix.Masked() == p.Masked() && !here:
			return fmt.Errorf("%v clashes with %v on %s", p, other.Prefix, iface.Name(tx.Config, other.Interface))
		}
	}
	s.addresses, s.readdressed = append(s.addresses, address), true
	return nil
}

func deleteAddress(tx *control.Tx, a *command.Args) error {
	address, err := parseAddress(tx, a)
	if err != nil {
		return err
	}
	s := control.Edit[*Settings](tx)
	i := slices.Index(s.addresses, address)
	if i < 0 {
		return fmt.Errorf("%s has no address %v", a.Text("interface"), address.Prefix)
	}
	s.addresses, s.readdressed = slices.Delete(s.addresses, i, i+1), true
	return nil
}

func parseAddress(tx *control.Tx, a *command.Args) (Address, error) {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return Address{}, err
	}
	return Address{i.ID, a.Get("address/length").Prefix}, nil
}

// Unicast reports whether one host can have the address.
func Unicast(addr netip.Addr) bool {
	if addr.Is4() {
		first := addr.As4()[0]
		return first != 0 && first != 127 && first < 224
	}
	return !addr.Is4In6() && (addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast())
}

func addRoute(tx *control.Tx, a *command.Args) error {
	s, p := control.Edit[*Settings](tx), a.Get("prefix").Prefix
	hop, err := s.parseHop(tx, a)
	if err != nil {
		return err
	}
	s.routes.Update(p, func(r *route) {
		if r.static == 0 {
			r.static = s.hops.acquire(hop)
		} else if old := s.hops.hops[r.static]; old != hop {
			err = fmt.Errorf("%v already has a route via %s; delete that first", p, old.describe(tx.Config))
		}
	})
	return err
}

func deleteRoute(tx *control.Tx, a *command.Args) error {
	s, p := control.Edit[*Settings](tx), a.Get("prefix").Prefix
	r := s.routes.Draft(p)
	if r.static == 0 {
		return fmt.Errorf("no route to %v has been added", p)
	}
	if a.Has("via") {
		hop, err := s.parseHop(tx, a)
		if err != nil {
			return err
		}
		if old := s.hops.hops[r.static]; old != hop {
			return fmt.Errorf("the route to %v is via %s", p, old.describe(tx.Config))
		}
	}
	s.hops.release(r.static)
	s.routes.Update(p, func(r *route) { r.static = 0 })
	return nil
}

func (s *Settings) parseHop(tx *control.Tx, a *command.Args) (hop Hop, err error) {
	if a.Has("drop") {
		return Hop{Kind: Blackhole}, nil
	}
	hop.Kind = Attached
	if gateway := a.Get("gateway"); gateway != nil {
		if hop.Kind, hop.Gateway = Gateway, gateway.Addr(); !Unicast(hop.Gateway) {
			return hop, fmt.Errorf("%v cannot be a gateway", hop.Gateway)
		}
	}
	if name := a.Text("interface"); name != "" {
		i, err := iface.Find(tx.Config, name)
		if err != nil {
			return hop, err
		}
		hop.Interface = i.ID
		return hop, nil
	}
	longest := -1
	for _, address := range s.addresses {
		if p := address.Prefix; p.Contains(hop.Gateway) && p.Bits() > longest && !linkLocal(hop.Gateway) {
			hop.Interface, longest = address.Interface, p.Bits()
		}
	}
	if longest < 0 {
		return hop, fmt.Errorf("gateway %v is on no interface's network; name the interface after it", hop.Gateway)
	}
	return hop, nil
}
