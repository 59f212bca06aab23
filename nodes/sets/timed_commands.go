package sets

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

func timedCommands() []control.Command {
	return []control.Command{{
		Syntax: "firewall set timed <set:set> [except <except:set>]",
		Help:   "Let a set, made if there is none, take members for a while. These never hold the router, a next hop or what is excepted.",
		Change: setTimed,
	}, {
		Syntax: "firewall set hold <set:set> <prefix> for <duration>",
		Help:   "Put a member into a timed set for a while, as a stream does. That is state, and not configuration.",
		Run:    hold,
	}, {
		Syntax: "clear firewall set <set:set> [<prefix>]",
		Help:   "Lift the timed members of a set, or those that hold a prefix or lie within it.",
		Run:    lift,
	}, {
		Syntax: "show firewall timed",
		Help:   "List the timed sets, with how many members each holds, has refused and has lost for lack of room.",
		Run:    showTimed,
	}}
}

// MakeTimed lets a set take members for a while, and makes it if there is none.
func MakeTimed(tx *control.Tx, name string) error {
	s, err := edit(tx, name, Addresses)
	if err == nil {
		s.timed = true
	}
	return err
}

// IsTimed reports whether there is a set of the name that takes members for a while.
func IsTimed(c *control.Config, name string) bool {
	s := control.Read[*Settings](c).sets[name]
	return s != nil && s.timed
}

func setTimed(tx *control.Tx, a *command.Args) error {
	name, except := a.Text("set"), a.Text("except")
	if except == name {
		return fmt.Errorf("set %s cannot except itself", name)
	} else if except != "" {
		if err := Check(tx.Config, except, Addresses); err != nil {
			return err
		}
	}
	if err := MakeTimed(tx, name); err != nil {
		return err
	}
	control.Edit[*Settings](tx).sets[name].except = except
	return nil
}

// ForgetSet implements [User].
func (s *Settings) ForgetSet(name string) error {
	for _, other := range s.names() {
		if s.sets[other].except == name {
			return fmt.Errorf("set %s excepts set %s; first give `firewall set timed %s` without that", other, name, other)
		}
	}
	return nil
}

func timedOf(c *control.Call, a *command.Args) (*Timed, error) {
	name := a.Text("set")
	if set := TimedSet(c.Running, name); set != nil {
		return set, nil
	} else if err := Check(c.Config, name, Addresses); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("set %s is not timed; `firewall set timed %s` makes it so", name, name)
}

func hold(c *control.Call, a *command.Args) (command.Result, error) {
	set, err := timedOf(c, a)
	if err != nil {
		return command.Done(), err
	}
	span, err := Lifetime(a.Get("duration"))
	if err != nil {
		return command.Done(), err
	}
	var now int64
	c.System.Engine.Visit(0, func(w *dataplane.Worker) { now = w.Now() })
	if err := set.Add(a.Get("prefix").Prefix, now+span); err != nil {
		return command.Done(), fmt.Errorf("%s is refused: %w", a.Text("prefix"), err)
	}
	for worker := range c.System.Engine.Workers() {
		visit(c.System.Engine, worker, func(*Members) bool { return false })
	}
	return command.Done(), nil
}

// Lifetime returns the nanoseconds of a duration that a member may have.
func Lifetime(v *command.Value) (int64, error) {
	if d := v.Duration(); d < time.Second {
		return 0, fmt.Errorf("a member lasts from a second on, and not for %s", v.Text)
	}
	return int64(v.Duration()), nil
}

func lift(c *control.Call, a *command.Args) (command.Result, error) {
	set, err := timedOf(c, a)
	if err != nil {
		return command.Done(), err
	}
	only, lifted := a.Get("prefix"), false
	for worker := range c.System.Engine.Workers() {
		scan(c.System.Engine, worker, set, func(m *Members, slot uint32) {
			if only == nil || only.Prefix.Overlaps(m.entries.Items[slot].prefix()) {
				m.drop(slot)
				lifted = true
			}
		})
	}
	if only != nil && !lifted {
		err = fmt.Errorf("no timed member of set %s holds %s", set.name, only.Text)
	}
	return command.Done(), err
}

// timedMembers lists in order those of a set, or those that hold an address.
func timedMembers(c *control.Call, set *Timed, address *command.Value) (rows []memberRow) {
	if set == nil || address != nil && set.guard.Load().spares(address.Addr()) {
		return nil
	}
	var found []entry
	scan(c.System.Engine, 0, set, func(m *Members, slot uint32) {
		if e := m.entries.Items[slot]; address == nil || e.prefix().Contains(address.Addr()) {
			found = append(found, e)
		}
	})
	slices.SortFunc(found, func(a, b entry) int { return netip.Prefix.Compare(a.prefix(), b.prefix()) })
	for _, e := range found {
		rows = append(rows, memberRow{e.prefix().String(), time.Unix(0, e.until).UTC().Format(time.RFC3339)})
	}
	return rows
}

func showTimed(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Name    string `json:"name" metric:"label,set"`
		Except  string `json:"except"`
		Members int64  `json:"members" metric:"gauge" help:"Members that will expire."`
		Added   int64  `json:"added" metric:"counter" help:"Members added or renewed."`
		Spared  int64  `json:"spared" metric:"counter" help:"Members refused as protected, or as too wide."`
		Evicted int64  `json:"evicted" metric:"counter" help:"Members that left early, for lack of room."`
	}
	var rows []row
	visit(c.System.Engine, 0, func(*Members) bool { return false })
	s := control.Read[*Settings](c.Config)
	for _, name := range s.names() {
		if t := TimedSet(c.Running, name); t != nil {
			rows = append(rows, row{name, s.sets[name].except, t.held.Load(), t.added.Load(), t.spared.Load(), t.evicted.Load()})
		}
	}
	return command.Table(slices.Values(rows)), nil
}
