package nat

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// The limits of a configuration.
const (
	MaxAddresses = 4096
	MaxStatics   = 100_000
)

// outer is the outside end of a static mapping: an address, or that of an interface. One that maps
// the whole address has no protocol.
type outer struct {
	addr   netip.Addr
	uplink vector.Interface
	proto  uint8
	port   uint16
}

func (o outer) compare(p outer) int {
	return cmp.Or(o.addr.Compare(p.addr), cmp.Compare(o.uplink, p.uplink), cmp.Compare(o.proto, p.proto), cmp.Compare(o.port, p.port))
}

// Clamping to these is not to a fixed size.
const clampToMTU, noClamping = 0, -1

// Settings is the NAT's configuration. Zero is the default of every number.
type Settings struct {
	realms     map[vector.Interface]track.Realm
	addresses  map[netip.Addr]bool
	masquerade map[vector.Interface]bool
	statics    map[outer]vector.Endpoint // each with its VRF
	outer      []vector.VRF              // those in which the addresses are claimed

	sessions             int
	blockSize            int
	portQuota, flowQuota int
	mss                  int
}

func newSettings() *Settings {
	return &Settings{
		realms: map[vector.Interface]track.Realm{}, addresses: map[netip.Addr]bool{},
		masquerade: map[vector.Interface]bool{}, statics: map[outer]vector.Endpoint{}, outer: []vector.VRF{0},
	}
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	c := *s
	c.realms, c.addresses, c.masquerade, c.statics = maps.Clone(s.realms), maps.Clone(s.addresses), maps.Clone(s.masquerade), maps.Clone(s.statics)
	return &c
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, i := range iface.All(c) {
		if realm := s.realms[i.ID]; realm != track.Neither {
			fmt.Fprintln(w, "set interface nat44", [...]string{track.Inside: "in", track.Outside: "out"}[realm], i.Name)
		}
		if s.masquerade[i.ID] {
			fmt.Fprintln(w, "nat44 add interface address", i.Name)
		}
	}
	s.writeAddresses(w)
	var statics []string
	for o, local := range s.statics {
		statics = append(statics, describeStatic(c, o, local))
	}
	for _, static := range slices.Sorted(slices.Values(statics)) {
		fmt.Fprintln(w, "nat44 add static mapping", static)
	}
	for _, n := range numbers() {
		if value := *n.of(s); value > 0 {
			fmt.Fprintln(w, "set nat44", n.words, value)
		}
	}
	if s.mss == noClamping {
		fmt.Fprintln(w, "set nat44 mss-clamping off")
	}
}

func (s *Settings) writeAddresses(w io.Writer) {
	for rest := slices.SortedFunc(maps.Keys(s.addresses), netip.Addr.Compare); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[n-1].Next() {
			n++
		}
		if n == 1 {
			fmt.Fprintln(w, "nat44 add address", rest[0])
		} else {
			fmt.Fprintln(w, "nat44 add address", rest[0], "-", rest[n-1])
		}
		rest = rest[n:]
	}
}

func describeStatic(c *control.Config, o outer, local vector.Endpoint) string {
	external := iface.Name(c, o.uplink)
	if o.addr.IsValid() {
		external = o.addr.String()
	}
	table := ""
	if local.VRF() != 0 {
		table = fmt.Sprint(" table ", local.VRF())
	}
	if o.proto == 0 {
		return fmt.Sprint("local ", local.AddrPort().Addr(), " external ", external, table)
	}
	return fmt.Sprintf("%s local %v %d external %s %d%s", ip.ProtocolName(o.proto), local.AddrPort().Addr(), local.Port(), external, o.port, table)
}

// NeedsVRF implements [ip.VRFUser].
func (s *Settings) NeedsVRF(vrf vector.VRF) error {
	for _, local := range s.statics {
		if local.VRF() == vrf {
			return fmt.Errorf("a static mapping of the NAT leads to table %d", vrf)
		}
	}
	return nil
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	s := control.Edit[*Settings](tx)
	delete(s.realms, i.ID)
	delete(s.masquerade, i.ID)
	maps.DeleteFunc(s.statics, func(o outer, _ vector.Endpoint) bool { return o.uplink == i.ID })
	return nil
}
