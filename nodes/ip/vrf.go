package ip

import (
	"fmt"
	"maps"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

const (
	// MaxVRF is the highest number of a table. A VRF has the number that the user gave it, and the
	// top bit is left for others to use.
	MaxVRF = 1<<15 - 1
	// MaxVRFs is how many tables there can be beside table 0.
	MaxVRFs = 4096
)

// VRFUser is implemented by settings that name VRFs, to say why one cannot be deleted.
type VRFUser interface{ NeedsVRF(vector.VRF) error }

// VRFOf returns the VRF of an interface.
func VRFOf(c *control.Config, i vector.Interface) vector.VRF {
	return control.Read[*Settings](c).bound[i]
}

// VRFs lists those of a configuration in order, from 0.
func VRFs(c *control.Config) []vector.VRF { return control.Read[*Settings](c).vrfs() }

// HasVRF reports whether a configuration has a VRF.
func HasVRF(c *control.Config, vrf vector.VRF) bool { return control.Read[*Settings](c).has(vrf) }

// ParseTable returns the VRF that a value of the type "number" names, or 0 if it is nil.
func ParseTable(c *control.Config, table *command.Value) (vector.VRF, error) {
	return control.Read[*Settings](c).parseTable(table)
}

func (s *Settings) vrfs() []vector.VRF {
	return append([]vector.VRF{0}, slices.Sorted(maps.Keys(s.names))...)
}

func (s *Settings) has(vrf vector.VRF) bool {
	_, named := s.names[vrf]
	return named || vrf == 0
}

func (s *Settings) parseTable(table *command.Value) (vector.VRF, error) {
	if table == nil {
		return 0, nil
	}
	n, err := table.Within(0, MaxVRF)
	if err == nil && !s.has(vector.VRF(n)) {
		err = fmt.Errorf("there is no table %d; `ip table add %d` makes it", n, n)
	}
	return vector.VRF(n), err
}

func addTable(tx *control.Tx, a *command.Args) error {
	n, err := a.Get("table").Within(1, MaxVRF)
	if err != nil {
		return err
	}
	s, vrf := control.Edit[*Settings](tx), vector.VRF(n)
	if !s.has(vrf) && len(s.names) == MaxVRFs {
		return fmt.Errorf("there can be at most %d tables beside table 0", MaxVRFs)
	}
	if !s.has(vrf) || a.Has("name") {
		s.names[vrf] = a.Text("name")
	}
	return nil
}

func deleteTable(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	vrf, err := s.parseTable(a.Get("table"))
	if err != nil {
		return err
	} else if vrf == 0 {
		return fmt.Errorf("table 0 cannot be deleted")
	}
	for _, i := range iface.All(tx.Config) {
		if s.bound[i.ID] == vrf {
			return fmt.Errorf("%s is in table %d", i.Name, vrf)
		}
	}
	for part := range tx.All() {
		if user, ok := part.(VRFUser); ok {
			if err := user.NeedsVRF(vrf); err != nil {
				return err
			}
		}
	}
	for c := range s.claimed {
		if c.vrf == vrf {
			return fmt.Errorf("%v is in use in table %d", c.addr, vrf)
		}
	}
	for _, n := range s.routes.draft(vrf).Snapshot().All() {
		s.routes.vias.release(n)
	}
	delete(s.routes.tables, vrf)
	delete(s.names, vrf)
	if path, found := s.routes.vias.find(func(p Path) bool { return p.VRF == vrf }); found {
		return fmt.Errorf("a route of another table is via %s", path.Describe(tx.Config, 0))
	}
	return nil
}

func bindInterface(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	s := control.Edit[*Settings](tx)
	if s.bound[i.ID], err = s.parseTable(a.Get("table")); err != nil {
		return err
	}
	_, hasGateways := s.routes.vias.find(func(p Path) bool { return p.Interface == i.ID })
	for _, address := range s.addresses {
		if address.Interface == i.ID || hasGateways && s.bound[address.Interface] == s.bound[i.ID] {
			if err := s.checkAddress(tx.Config, address); err != nil {
				return err
			}
		}
	}
	return nil
}

func vrfSpec(v Version, router *Router) dataplane.Spec {
	return dataplane.Spec{
		Name:     v.Node("vrf"),
		Help:     "Puts each packet in the VRF of the interface that it came in by.",
		Edges:    []dataplane.Target{dataplane.Along(v.Received(), RankVRF)},
		Describe: func(p *vector.Packet) string { return fmt.Sprint("table ", p.VRF) },
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			vrfs := &router.vrfs
			for _, r := range rows {
				b.VRF[r] = *vrfs.At(b.In[r])
			}
		}),
	}
}
