package sets

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/vector/prefix"
)

// The limits.
const (
	MaxSets    = 1024
	MaxMembers = 16_000_000 // in one set
)

// Kind is what a set holds.
type Kind string

// The kinds.
const (
	Addresses Kind = "addresses"
	Ports     Kind = "ports"
)

type portRange struct{ low, high uint16 }

// set is the members of one set, as they were given.
type set struct {
	kind     Kind
	prefixes prefix.Map[bool]
	ports    map[portRange]bool
	size     int
	timed    bool
	except   string // the set whose addresses no timed member holds
}

// Settings is all sets.
type Settings struct {
	sets   map[string]*set
	edited map[string]bool // during a transaction
}

// User is implemented by other features' settings that refer to sets.
type User interface {
	// ForgetSet refuses if a set that is being destroyed is in use.
	ForgetSet(name string) error
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{sets: maps.Clone(s.sets), edited: map[string]bool{}}
}

// Seal implements [control.Sealer].
func (s *Settings) Seal() error {
	for name := range s.edited {
		s.sets[name].prefixes.Seal()
	}
	s.edited = nil
	return nil
}

// Write implements [control.Settings].
func (s *Settings) Write(_ *control.Config, w io.Writer) {
	for _, name := range s.names() {
		fmt.Fprintln(w, "firewall set create", name, s.sets[name].kind)
		for member := range s.sets[name].members() {
			if _, err := io.WriteString(w, "firewall set add "+name+" "+member+"\n"); err != nil {
				return
			}
		}
	}
	for _, name := range s.names() {
		if set := s.sets[name]; set.except != "" {
			fmt.Fprintln(w, "firewall set timed", name, "except", set.except)
		} else if set.timed {
			fmt.Fprintln(w, "firewall set timed", name)
		}
	}
}

func (s *Settings) names() []string { return slices.Sorted(maps.Keys(s.sets)) }

func (s *set) members() iter.Seq[string] {
	return func(yield func(string) bool) {
		for p := range s.prefixes.AllSorted() {
			if !yield(p.String()) {
				return
			}
		}
		for _, r := range slices.SortedFunc(maps.Keys(s.ports), func(a, b portRange) int {
			return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.high, b.high))
		}) {
			if !yield(command.FormatPorts(r.low, r.high)) {
				return
			}
		}
	}
}

// Check returns an error unless there is a set of the name, and of the kind if one is given.
func Check(c *control.Config, name string, kind Kind) error {
	switch found := control.Read[*Settings](c).sets[name]; {
	case found == nil:
		return fmt.Errorf("there is no set %s", name)
	case kind != "" && found.kind != kind:
		return fmt.Errorf("set %s holds %s, not %s", name, found.kind, kind)
	}
	return nil
}

// edit returns a set to change, and makes it if there is none.
func edit(tx *control.Tx, name string, kind Kind) (*set, error) {
	s := control.Edit[*Settings](tx)
	if s.sets[name] == nil {
		if len(s.sets) == MaxSets {
			return nil, fmt.Errorf("there can be at most %d sets", MaxSets)
		}
		s.sets[name] = &set{kind: kind, prefixes: prefix.NewMap[bool](), ports: map[portRange]bool{}}
	}
	if old := s.sets[name]; !s.edited[name] {
		s.sets[name], s.edited[name] = &set{old.kind, old.prefixes.Edit(), maps.Clone(old.ports), old.size, old.timed, old.except}, true
	}
	if s.sets[name].kind != kind {
		return nil, Check(tx.Config, name, kind)
	}
	return s.sets[name], nil
}

// member is a prefix or, if that is invalid, ports.
type member struct {
	prefix netip.Prefix
	ports  portRange
}

func memberOf(a *command.Args) (member, Kind) {
	if v := a.Get("prefix"); v != nil {
		return member{prefix: v.Prefix}, Addresses
	}
	v := a.Get("ports")
	return member{ports: portRange{uint16(v.Low), uint16(v.High)}}, Ports
}

// put adds or removes a member, and reports whether that changed anything.
func (s *set) put(m member, in bool) (changed bool, err error) {
	if s.kind == Addresses {
		s.prefixes.Update(m.prefix, func(is *bool) { changed, *is = *is != in, in })
	} else if changed = s.ports[m.ports] != in; in {
		s.ports[m.ports] = true
	} else {
		delete(s.ports, m.ports)
	}
	if changed && in {
		s.size++
	} else if changed {
		s.size--
	}
	if s.size > MaxMembers {
		return changed, fmt.Errorf("a set holds at most %d members", MaxMembers)
	}
	return changed, nil
}
