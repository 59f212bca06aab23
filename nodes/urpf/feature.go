// Package urpf drops packets whose source has no route back (RFC 3704).
package urpf

import (
	"fmt"
	"io"
	"maps"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Reverse-path checks",
		Settings: &Settings{map[vector.Interface]modes{}},
		Build:    build,
		Commands: []control.Command{{
			Syntax: "set urpf [ip4 | ip6] [rx] (strict | loose | off) <interface>",
			Help:   "Drop received packets unless the route to their source leads out of this interface (strict) or of any (loose). It is for both IP versions, unless one is named.",
			Change: set,
		}},
	}
}

type mode uint8

const (
	off mode = iota
	loose
	strict
)

func (m mode) String() string { return [...]string{"off", "loose", "strict"}[m] }

// modes is indexed by IP version.
type modes [2]mode

var versionNames = [...]string{ip.V4: "ip4", ip.V6: "ip6"}

// Settings is what each interface checks.
type Settings struct{ modes map[vector.Interface]modes }

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.modes)} }

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, i := range iface.All(c) {
		both := s.modes[i.ID]
		for v, m := range both {
			switch {
			case m == off:
			case both[ip.V4] != both[ip.V6]:
				fmt.Fprintln(w, "set urpf", versionNames[v], m, i.Name)
			case v == 0:
				fmt.Fprintln(w, "set urpf", m, i.Name)
			}
		}
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	delete(control.Edit[*Settings](tx).modes, i.ID)
	return nil
}

func set(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	wanted := strict
	for !a.Has(wanted.String()) {
		wanted--
	}
	s := control.Edit[*Settings](tx)
	both := s.modes[i.ID]
	for v := range both {
		if !a.Has(versionNames[1-v]) {
			both[v] = wanted
		}
	}
	s.modes[i.ID] = both
	return nil
}

func build(b *control.Build) error {
	router, s := ip.Running(b.Running), control.Read[*Settings](b.Config)
	for _, v := range ip.Versions() {
		interfaces := router.Links.Select(func(l *iface.Link) bool { return s.modes[l.ID][v] != off && !l.Monitor })
		if len(interfaces) > 0 {
			b.Graph.Add(checkSpec(v, router, s))
			b.Graph.JoinFor(v.Received(), ip.RankReversePath, v.Node("urpf"), interfaces)
		}
	}
	return nil
}
