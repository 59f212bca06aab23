// Package police limits rates by dropping: on interfaces, for each subscriber, and for other
// features, which name a policer and put it to work with an [Officer].
package police

import (
	"cmp"
	"errors"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Policers",
		Settings: &Settings{policers: map[string]definition{}, applied: map[place]string{}},
		Build:    build,
		Exports:  []control.Export{{Name: "policer", Command: "show policer"}},
		Names: map[string]func(*control.Call) []string{
			"policer": func(c *control.Call) []string { return control.Read[*Settings](c.Config).names() },
		},
		Commands: []control.Command{{
			Syntax: "policer add name <name> rate <rate:word> [burst <burst:word>] [per subscriber] [ip4-prefix <ip4-prefix:number>] [ip6-prefix <ip6-prefix:number>]",
			Help:   "Define a policer, at a rate such as 100mbit or 10kpps. It has a bucket for each direction, in all or for each subscriber.",
			Change: add,
		}, {
			Syntax: "policer set name <policer:name> rate <rate:word> [burst <burst:word>]",
			Help:   "Change a policer's rate and burst, wherever it is used.",
			Change: change,
		}, {
			Syntax: "policer del name <policer:name>",
			Help:   "Delete a policer that nothing uses.",
			Change: remove,
		}, {
			Syntax: "policer (input | output) [unapply] name <policer:name> <interface>",
			Help:   "Police what an interface receives or sends, or stop. Subscribers are the sources of its input, and the destinations of its output.",
			Change: apply,
		}, {
			Syntax: "show policer [name <policer:name>]",
			Help:   "List the policers, with what each has passed and dropped.",
			Run:    show,
		}, {
			Syntax: "show policer subscribers <policer:name> [<prefix>]",
			Help:   "List the subscribers that a policer remembers, with how much of its burst each has used, and its drops.",
			Run:    showSubscribers,
		}, {
			Syntax: "clear policer counters",
			Help:   "Zero the policers' counters.",
			Run:    clearCounters,
		}},
	}
}

func add(tx *control.Tx, a *command.Args) (err error) {
	s, name := control.Edit[*Settings](tx), a.Text("name")
	var d definition
	if d.rate, d.burst, err = meter.Parse(a); err != nil {
		return err
	}
	if d.prefixes, err = parsePrefixes(a); err != nil {
		return err
	}
	switch _, exists := s.policers[name]; {
	case exists:
		return fmt.Errorf("there is already a policer %s; change it with `policer set`", name)
	case len(s.policers) == MaxPolicers:
		return fmt.Errorf("there can be at most %d policers", MaxPolicers)
	case d.perSubscriber() && s.perSubscriber == MaxPerSubscriber:
		return fmt.Errorf("at most %d policers can be per subscriber", MaxPerSubscriber)
	case d.perSubscriber():
		s.perSubscriber++
	}
	s.policers[name] = d
	return nil
}

func parsePrefixes(a *command.Args) (prefixes [2]int, err error) {
	if a.Has("per") {
		prefixes = [2]int{usualPrefix4, usualPrefix6}
	}
	for version, key := range [...]string{"ip4-prefix", "ip6-prefix"} {
		switch v := a.Get(key); {
		case v == nil:
		case !a.Has("per"):
			return prefixes, errors.New(key + " goes only with `per subscriber`")
		default:
			if prefixes[version], err = v.Within(1, [...]int{32, 128}[version]); err != nil {
				return prefixes, err
			}
		}
	}
	return prefixes, nil
}

func change(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("policer")
	rate, burst, err := meter.Parse(a)
	if err = cmp.Or(Check(tx.Config, name), err); err == nil {
		s.policers[name] = definition{rate, burst, s.policers[name].prefixes}
	}
	return err
}

func remove(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("policer")
	err := Check(tx.Config, name)
	s.eachUse(tx.Config, func(used string, d direction, i *iface.Interface) {
		if used == name {
			err = fmt.Errorf("policer %s is in use; first `policer %v unapply name %s %s`", name, d, name, i.Name)
		}
	})
	for settings := range tx.All() {
		if user, ok := settings.(User); ok {
			err = cmp.Or(err, user.ForgetPolicer(name))
		}
	}
	if err != nil {
		return err
	}
	if s.policers[name].perSubscriber() {
		s.perSubscriber--
	}
	delete(s.policers, name)
	return nil
}

func apply(tx *control.Tx, a *command.Args) error {
	s, name := control.Edit[*Settings](tx), a.Text("policer")
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err = cmp.Or(Check(tx.Config, name), err); err != nil {
		return err
	}
	at := place{id: i.ID, perSubscriber: s.policers[name].perSubscriber()}
	if a.Has("output") {
		at.direction = output
	}
	switch present := s.applied[at]; {
	case a.Has("unapply") && present != name:
		return fmt.Errorf("policer %s is not applied to the %v of %s", name, at.direction, i.Name)
	case a.Has("unapply"):
		delete(s.applied, at)
	case present != "" && present != name:
		return fmt.Errorf("the %v of %s already has policer %s; unapply that first", at.direction, i.Name, present)
	default:
		s.applied[at] = name
	}
	return nil
}
