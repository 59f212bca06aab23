package ip

import (
	"fmt"
	"io"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Address is an address of the router, with the length of its network.
type Address struct {
	Interface vector.Interface
	Prefix    netip.Prefix
}

func (a Address) write(c *control.Config, w io.Writer) {
	fmt.Fprintln(w, "set interface ip address", iface.Name(c, a.Interface), a.Prefix)
}

func addAddress(tx *control.Tx, a *command.Args) error {
	address, err := parseAddress(tx, a)
	if err != nil {
		return err
	}
	if !assignable(address.Prefix) {
		return fmt.Errorf("%v cannot be the address of an interface", address.Prefix)
	}
	s := control.Edit[*Settings](tx)
	if !slices.Contains(s.addresses, address) {
		s.addresses = append(s.addresses, address)
	}
	return s.checkAddress(tx.Config, address)
}

// checkAddress compares one of the addresses with the others of its VRF, and with the gateways.
func (s *Settings) checkAddress(c *control.Config, a Address) error {
	p, vrf := a.Prefix, s.bound[a.Interface]
	for _, other := range s.addresses {
		here := other.Interface == a.Interface
		clash := other.Prefix.Addr() == p.Addr() || other.Prefix.Masked() == p.Masked() && !here
		if clash && other != a && (here || !linkLocal(p.Addr())) && s.bound[other.Interface] == vrf {
			return fmt.Errorf("%v clashes with %v on %s", p, other.Prefix, iface.Name(c, other.Interface))
		}
	}
	if _, found := s.routes.vias.find(func(path Path) bool { return s.leadsTo(path, a) }); found {
		return fmt.Errorf("%v is the gateway of a route, and so cannot be the router's own address", p.Addr())
	}
	return nil
}

// leadsTo reports whether the gateway of a path is one of the router's addresses.
func (s *Settings) leadsTo(p Path, a Address) bool {
	switch {
	case p.Gateway != a.Prefix.Addr():
		return false
	case p.Kind == Recursive:
		return p.VRF == s.bound[a.Interface]
	case linkLocal(p.Gateway):
		return p.Interface == a.Interface
	}
	return s.bound[p.Interface] == s.bound[a.Interface]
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
	s.addresses = slices.Delete(s.addresses, i, i+1)
	return nil
}

func parseAddress(tx *control.Tx, a *command.Args) (Address, error) {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return Address{}, err
	}
	return Address{i.ID, a.Get("address/length").Prefix}, nil
}

func assignable(p netip.Prefix) bool {
	broadcast, _ := broadcastOf(p)
	return p.Bits() > 0 && Unicast(p.Addr()) && p.Addr() != broadcast
}

// Unicast reports whether one host can have the address.
func Unicast(addr netip.Addr) bool {
	if addr.Is4() {
		first := addr.As4()[0]
		return first != 0 && first != 127 && first < 224
	}
	return !addr.Is4In6() && (addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast())
}

func host(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

func linkLocal(addr netip.Addr) bool { return addr.Is6() && addr.IsLinkLocalUnicast() }

// linkLocalOf forms an address by modified EUI-64 (RFC 4291, appendix A).
func linkLocalOf(m vector.MAC) netip.Addr {
	return netip.AddrFrom16([16]byte{0xfe, 0x80, 8: m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
}

// broadcastOf returns the broadcast address of an IPv4 network that has one (RFC 3021).
func broadcastOf(p netip.Prefix) (netip.Addr, bool) {
	if !p.Addr().Is4() || p.Bits() > 30 {
		return netip.Addr{}, false
	}
	bytes := p.Addr().As4()
	for bit := p.Bits(); bit < 32; bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(bytes), true
}
