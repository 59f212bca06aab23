// Package sets is named sets of addresses or of ports, for rules to match on. Changing one member
// costs about the same in a set of any size.
package sets

import (
	"fmt"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
)

const memberSyntax = "(<prefix> | <ports>)"

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Sets",
		Settings: &Settings{sets: map[string]*set{}},
		Build:    build,
		Exports:  []control.Export{{Name: "firewall_set", Command: "show firewall sets"}, {Name: "firewall_timed", Command: "show firewall timed"}},
		Lasting:  []control.Lasting{lastingMembers()},
		Names:    map[string]func(*control.Call) []string{"set": func(c *control.Call) []string { return control.Read[*Settings](c.Config).names() }},
		Commands: append([]control.Command{{
			Syntax: "firewall set create <set:set> (addresses | ports)",
			Help:   "Make an empty set, unless it exists. One of addresses may mix the IP versions.",
			Change: create,
		}, {
			Syntax: "firewall set add <set:set> " + memberSyntax,
			Help:   "Add a member to a set, and make the set if there is none.",
			Change: add,
		}, {
			Syntax: "firewall set del <set:set> " + memberSyntax,
			Help:   "Take a member, as it was added, out of a set.",
			Change: remove,
		}, {
			Syntax: "firewall set load <set:set> <file>",
			Help:   "Make a set hold just what a file lists, one member to a line. The file is read once, now.",
			Change: load,
		}, {
			Syntax: "firewall set destroy <set:set>",
			Help:   "Delete a set that no rule uses.",
			Change: destroy,
		}, {
			Syntax: "show firewall sets",
			Help:   "List the sets and their sizes.",
			Run:    showSets,
		}, {
			Syntax: "show firewall set <set:set> [<address>]",
			Help:   "List the members of a set, or those that hold an address, with when the timed ones expire.",
			Run:    showMembers,
		}}, timedCommands()...),
	}
}

func create(tx *control.Tx, a *command.Args) error {
	kind := Addresses
	if a.Has("ports") {
		kind = Ports
	}
	_, err := edit(tx, a.Text("set"), kind)
	return err
}

func add(tx *control.Tx, a *command.Args) error {
	m, kind := memberOf(a)
	s, err := edit(tx, a.Text("set"), kind)
	if err == nil {
		_, err = s.put(m, true)
	}
	return err
}

func remove(tx *control.Tx, a *command.Args) error {
	m, kind := memberOf(a)
	if err := Check(tx.Config, a.Text("set"), kind); err != nil {
		return err
	}
	s, err := edit(tx, a.Text("set"), kind)
	if err != nil {
		return err
	}
	if changed, _ := s.put(m, false); !changed {
		return fmt.Errorf("set %s has no member %s", a.Text("set"), a.Text("prefix")+a.Text("ports"))
	}
	return nil
}

func destroy(tx *control.Tx, a *command.Args) error {
	name := a.Text("set")
	if err := Check(tx.Config, name, ""); err != nil {
		return err
	}
	for settings := range tx.All() {
		if user, ok := settings.(User); ok {
			if err := user.ForgetSet(name); err != nil {
				return err
			}
		}
	}
	control.Edit[*Settings](tx).forget(name)
	return nil
}

func (s *Settings) forget(name string) {
	delete(s.sets, name)
	delete(s.edited, name)
}

func showSets(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Name    string `json:"name" metric:"label,set"`
		Kind    Kind   `json:"kind"`
		Members int    `json:"members" metric:"gauge" help:"Members of the set."`
	}
	var rows []row
	s := control.Read[*Settings](c.Config)
	for _, name := range s.names() {
		rows = append(rows, row{name, s.sets[name].kind, s.sets[name].size})
	}
	return command.Table(slices.Values(rows)), nil
}

type memberRow struct {
	Member  string `json:"member"`
	Expires string `json:"expires,omitempty"`
}

func showMembers(c *control.Call, a *command.Args) (command.Result, error) {
	name, address, kind := a.Text("set"), a.Get("address"), Kind("")
	if address != nil {
		kind = Addresses
	}
	s, timed := control.Read[*Settings](c.Config).sets[name], timedMembers(c, TimedSet(c.Running, name), address)
	return command.Table(func(yield func(memberRow) bool) {
		more := true
		take := func(member string) bool {
			more = yield(memberRow{Member: member})
			return more
		}
		if address != nil {
			s.prefixes.Supernets(address.Prefix)(func(p netip.Prefix, _ bool) bool { return take(p.String()) })
		} else {
			s.members()(take)
		}
		if more {
			slices.Values(timed)(yield)
		}
	}), Check(c.Config, name, kind)
}
