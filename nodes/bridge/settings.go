package bridge

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// The limits of a configuration.
const (
	MaxDomains = 4096
	MaxStatics = 1 << 20
	// MaxStations is the most that all domains together can learn.
	MaxStations = 4 << 20

	maxID = 1<<24 - 1 // so that a domain can have the number of any VXLAN network
)

// behaviour is a domain's options.
type behaviour struct{ learn, flood, floodUnknown, minutes, limit int }

func usualBehaviour() behaviour { return behaviour{1, 1, 1, 5, 1 << 20} }

type option struct {
	name  string
	most  int
	value *int
}

func (b *behaviour) options() []option {
	return []option{
		{"learn", 1, &b.learn}, {"flood", 1, &b.flood}, {"uu-flood", 1, &b.floodUnknown},
		{"mac-age", 24 * 60, &b.minutes}, {"learn-limit", MaxStations, &b.limit},
	}
}

type membership struct {
	domain int
	group  int // for split horizon, or 0
	routed bool
}

type station struct {
	domain int
	mac    vector.MAC
}

// filtered stands for the port of a station whose frames are dropped.
const filtered = iface.Nowhere

// Settings is the domains, their ports and their static entries.
type Settings struct {
	domains map[int]behaviour
	members map[vector.Interface]membership
	statics map[station]vector.Interface
}

func newSettings() *Settings {
	return &Settings{map[int]behaviour{}, map[vector.Interface]membership{}, map[station]vector.Interface{}}
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{maps.Clone(s.domains), maps.Clone(s.members), maps.Clone(s.statics)}
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	usual := new(usualBehaviour()).options()
	for _, id := range slices.Sorted(maps.Keys(s.domains)) {
		fmt.Fprint(w, "create bridge-domain ", id)
		for i, o := range new(s.domains[id]).options() {
			if *o.value != *usual[i].value {
				fmt.Fprint(w, " ", o.name, " ", *o.value)
			}
		}
		fmt.Fprintln(w)
	}
	for _, i := range iface.All(c) {
		if m, ok := s.members[i.ID]; ok {
			fmt.Fprint(w, "set interface l2 bridge ", i.Name, " ", m.domain, m.suffix(), "\n")
		}
	}
	for _, st := range slices.SortedFunc(maps.Keys(s.statics), func(a, b station) int {
		return cmp.Or(a.domain-b.domain, slices.Compare(a.mac[:], b.mac[:]))
	}) {
		fmt.Fprintln(w, "l2fib add", st.mac, st.domain, cmp.Or(iface.Name(c, s.statics[st]), "filter"))
	}
}

func (m membership) suffix() string {
	if m.routed {
		return " bvi"
	} else if m.group != 0 {
		return fmt.Sprint(" shg ", m.group)
	}
	return ""
}

// Role implements [l2.Switch].
func (s *Settings) Role(_ *control.Config, id vector.Interface) string {
	if m, ok := s.members[id]; ok {
		return fmt.Sprint("a port of bridge domain ", m.domain)
	}
	return ""
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	if _, member := control.Read[*Settings](tx.Config).members[i.ID]; member {
		s := control.Edit[*Settings](tx)
		delete(s.members, i.ID)
		maps.DeleteFunc(s.statics, func(_ station, port vector.Interface) bool { return port == i.ID })
	}
	return nil
}
