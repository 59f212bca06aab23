package neighbor

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

type name struct {
	id   vector.Interface
	addr netip.Addr
}

// Settings is the static neighbours.
type Settings struct{ static map[name]vector.MAC }

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.static)} }

func (s *Settings) sorted(c *control.Config) []name {
	return slices.SortedFunc(maps.Keys(s.static), func(a, b name) int {
		return cmp.Or(cmp.Compare(iface.Name(c, a.id), iface.Name(c, b.id)), a.addr.Compare(b.addr))
	})
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, n := range s.sorted(c) {
		fmt.Fprintln(w, "set ip neighbor", iface.Name(c, n.id), n.addr, s.static[n], "static")
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	maps.DeleteFunc(control.Edit[*Settings](tx).static, func(n name, _ vector.MAC) bool { return n.id == i.ID })
	return nil
}

func parseName(tx *control.Tx, a *command.Args) (name, error) {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return name{}, err
	}
	addr := a.Get("address").Addr()
	if !ip.Unicast(addr) {
		return name{}, fmt.Errorf("%v cannot be a neighbor", addr)
	}
	return name{i.ID, addr}, nil
}

func add(tx *control.Tx, a *command.Args) error {
	n, err := parseName(tx, a)
	if err != nil {
		return err
	}
	mac, err := iface.UnicastMAC(a.Get("mac"))
	if err == nil {
		control.Edit[*Settings](tx).static[n] = mac
	}
	return err
}

func remove(tx *control.Tx, a *command.Args) error {
	n, err := parseName(tx, a)
	if err != nil {
		return err
	}
	s := control.Edit[*Settings](tx)
	if mac, ok := s.static[n]; !ok {
		return fmt.Errorf("%s has no static neighbor %v", a.Text("interface"), n.addr)
	} else if given := a.Get("mac"); given != nil && given.MAC != mac {
		return fmt.Errorf("neighbor %v has MAC %v", n.addr, mac)
	}
	delete(s.static, n)
	return nil
}
