// Package block is the sink that puts an address of each row into a firewall set for a while.
package block

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/sets"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Stream blocks", Settings: &stream.Extensions{Sinks: []stream.SinkKind{{
		Syntax: "set <set:name> for <duration> [key <field:word>]",
		Help:   "Put each row's address or prefix into a timed firewall set, which is made if there is none.",
		Parse:  parse,
	}}}}
}

func parse(tx *control.Tx, from stream.Info, a *command.Args) (spec stream.SinkSpec, err error) {
	s := sink{name: a.Text("set"), windowed: from.Windowed}
	if s.field, err = keyOf(from, a.Text("field")); err != nil {
		return spec, err
	} else if s.lifetime, err = sets.Lifetime(a.Get("duration")); err != nil {
		return spec, err
	}
	return stream.SinkSpec{
		Words: []string{"set", s.name, "for", a.Text("duration"), "key", from.Schema[s.field].Name},
		Set:   s.name,
		Open: func(b *control.Build) (stream.Sink, error) {
			opened := s
			opened.set = sets.TimedSet(b.Running, s.name)
			return &opened, nil
		},
	}, sets.MakeTimed(tx, s.name)
}

// keyOf does not guess between a source and its victim.
func keyOf(from stream.Info, name string) (field int, err error) {
	var addresses []int
	for i, f := range from.Schema {
		if f.Type == row.Address || f.Type == row.Prefix {
			addresses = append(addresses, i)
		}
	}
	// Those of a pattern are its keys, and then the likes of a.dst.
	keys := slices.DeleteFunc(slices.Clone(addresses), func(i int) bool { return !from.Windowed && strings.Contains(from.Schema[i].Name, ".") })
	switch {
	case len(addresses) == 0:
		return 0, errors.New("a set takes addresses, and these rows have none; group them by one, as in: by src")
	case name == "" && len(keys) == 1:
		return keys[0], nil
	case name == "":
		return 0, fmt.Errorf("these rows have several addresses; say which goes into the set, as in: key %s", from.Schema[addresses[0]].Name)
	}
	if field, err = from.Schema.Find(name); err == nil && !slices.Contains(addresses, field) {
		err = fmt.Errorf("%s is neither an address nor a prefix", from.Schema[field].Name)
	}
	return field, err
}

type sink struct {
	name     string
	set      *sets.Timed // the same for as long as any stream names it
	field    int
	lifetime int64
	windowed bool
}

// Take counts from the row's own time, so that a replay, or a row made again after a restart, gives the same
// member. A window that lacks events still saw those that it counts, but a pattern may lack the one that clears a host.
func (s *sink) Take(r *row.Row) {
	if s.windowed || !r.Incomplete {
		_ = s.set.Add(r.Values[s.field].Prefix, r.Time+1+s.lifetime) // the set counts what it refuses
	}
}

func (*sink) Flush() error { return nil }
func (*sink) Close() error { return nil }
