package ip

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Settings is VRFs, addresses and routes.
type Settings struct {
	alone [1]Path // room for a new route's paths, which saves each an allocation

	names     map[vector.VRF]string // has every VRF but 0
	bound     map[vector.Interface]vector.VRF
	addresses []Address
	routes    routes
	claimed   map[claim]int // the number of claims to each
}

type claim struct {
	vrf  vector.VRF
	addr netip.Addr
}

func newSettings() *Settings {
	return &Settings{
		names: map[vector.VRF]string{}, bound: map[vector.Interface]vector.VRF{},
		routes: newRoutes(configured), claimed: map[claim]int{},
	}
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{
		names: maps.Clone(s.names), bound: maps.Clone(s.bound), addresses: slices.Clone(s.addresses),
		routes: s.routes.clone(), claimed: maps.Clone(s.claimed),
	}
}

// HidesSame implements [control.Hider].
func (s *Settings) HidesSame(other control.Settings) bool {
	return maps.Equal(s.claimed, other.(*Settings).claimed)
}

// Seal implements [control.Sealer].
func (s *Settings) Seal() error {
	s.routes.seal()
	return nil
}

// Claim makes an address that no interface has one of the router's own in a VRF, for a feature that
// takes its packets. A negative count gives claims up.
func Claim(tx *control.Tx, vrf vector.VRF, addr netip.Addr, count int) {
	s, c := control.Edit[*Settings](tx), claim{vrf, addr}
	if s.claimed[c] += count; s.claimed[c] == 0 {
		delete(s.claimed, c)
	}
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	s.writeAllButRoutes(c, w)
	writeRoutes(c, w, s.routes.all())
}

// Outline is like Write, but has one route with no prefix for each path in use, however many share it.
func (s *Settings) Outline(c *control.Config, w io.Writer) {
	s.writeAllButRoutes(c, w)
	for _, paths := range s.routes.vias.paths {
		for _, p := range paths {
			fmt.Fprintln(w, "ip route add ... via", p.Describe(c, p.VRF))
		}
	}
}

func (s *Settings) writeAllButRoutes(c *control.Config, w io.Writer) {
	for _, vrf := range slices.Sorted(maps.Keys(s.names)) {
		if name := s.names[vrf]; name != "" {
			fmt.Fprintln(w, "ip table add", vrf, "name", command.Quote(name))
		} else {
			fmt.Fprintln(w, "ip table add", vrf)
		}
	}
	for _, i := range iface.All(c) {
		if vrf := s.bound[i.ID]; vrf != 0 {
			fmt.Fprintln(w, "set interface ip table", i.Name, vrf)
		}
	}
	for _, a := range s.addresses {
		a.write(c, w)
	}
}

// ForgetInterface implements [iface.User].
func (s *Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	s.ForgetInterfaces(tx, []*iface.Interface{i})
	return nil
}

// ForgetInterfaces implements [iface.BulkUser], with one pass over the routes.
func (*Settings) ForgetInterfaces(tx *control.Tx, all []*iface.Interface) {
	s, doomed := control.Edit[*Settings](tx), new(vector.PerInterface[bool])
	for _, i := range all {
		delete(s.bound, i.ID)
		*doomed.At(i.ID) = true
	}
	s.addresses = slices.DeleteFunc(s.addresses, func(a Address) bool { return *doomed.At(a.Interface) })
	s.routes.deletePaths(func(p Path) bool { return *doomed.At(p.Interface) })
}
