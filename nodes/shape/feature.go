// Package shape holds an interface to a rate by delaying, and sends the more urgent packets first.
package shape

import (
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Shapers",
		Settings: &Settings{shapers: map[vector.Interface]definition{}},
		Build:    build,
		Exports:  []control.Export{{Name: "shaper", Command: "show shaper"}},
		Commands: []control.Command{{
			Syntax: "shaper set <interface> rate <rate:word> [burst <burst:word>] [queue <queue:duration>] [overhead <overhead:number>]",
			Help:   "Send by an interface at a rate such as 95mbit, by priority. Each class queues 50ms of traffic by default.",
			Change: set,
		}, {
			Syntax: "shaper map <interface> dscp <dscp:word> class (high | medium | normal | low | default)",
			Help:   "Put a DSCP, such as 46 or af41, in one of a shaper's classes.",
			Change: remap,
		}, {
			Syntax: "shaper del <interface>",
			Help:   "Take an interface's shaper away. What it has queued leaves at once.",
			Change: remove,
		}, {
			Syntax: "show shaper [<interface>]",
			Help:   "List the shapers' classes, with what each has sent, dropped and queued.",
			Run:    show,
		}, {
			Syntax: "clear shaper counters",
			Help:   "Zero the shapers' counters.",
			Run:    clearCounters,
		}},
	}
}

func set(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	d := definition{queue: usualQueue, classes: usualClasses()}
	if old, ok := s.shapers[i.ID]; ok {
		d.classes = old.classes
	} else if len(s.shapers) == MaxShapers {
		return fmt.Errorf("there can be at most %d shapers", MaxShapers)
	}
	if d.rate, d.burst, err = meter.Parse(a); err != nil {
		return err
	}
	if v := a.Get("queue"); v != nil {
		if d.queue = v.Duration(); d.queue > longestQueue {
			return fmt.Errorf("a queue is from 1ms to %v long, not %v", longestQueue, d.queue)
		}
	}
	if v := a.Get("overhead"); v != nil {
		if d.rate.Packets {
			return fmt.Errorf("overhead is in bytes, which %v does not count", d.rate)
		} else if d.overhead, err = v.Within(0, maxOverhead); err != nil {
			return err
		}
	}
	s.shapers[i.ID] = d
	return nil
}

// shaped returns the interface that a command names, which must have a shaper.
func shaped(c *control.Config, a *command.Args) (*iface.Interface, error) {
	i, err := iface.Find(c, a.Text("interface"))
	if err != nil {
		return nil, err
	} else if _, ok := control.Read[*Settings](c).shapers[i.ID]; !ok {
		return nil, fmt.Errorf("interface %s has no shaper", i.Name)
	}
	return i, nil
}

func remap(tx *control.Tx, a *command.Args) error {
	i, err := shaped(tx.Config, a)
	if err != nil {
		return err
	}
	dscp, err := parseDSCP(a.Text("dscp"))
	if err != nil {
		return err
	}
	s := control.Edit[*Settings](tx)
	d := s.shapers[i.ID]
	d.classes[dscp] = usualClasses()[dscp]
	for c := range classes {
		if a.Has(c.String()) {
			d.classes[dscp] = c
		}
	}
	s.shapers[i.ID] = d
	return nil
}

func remove(tx *control.Tx, a *command.Args) error {
	i, err := shaped(tx.Config, a)
	if err == nil {
		delete(control.Edit[*Settings](tx).shapers, i.ID)
	}
	return err
}
