package police

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
	"weft/vector"
)

// The most policers, and the most of them that are per subscriber.
const MaxPolicers, MaxPerSubscriber = 16_384, 256

type definition struct {
	rate  meter.Rate
	burst meter.Burst
	// prefixes is, by IP version, how many bits name a subscriber. It is zero if all share the rate.
	prefixes [2]int
}

const usualPrefix4, usualPrefix6 = 32, 64

func (d definition) perSubscriber() bool { return d.prefixes != [2]int{} }

func (d definition) String() string {
	words := meter.Words(d.rate, d.burst)
	if d.perSubscriber() {
		words += fmt.Sprint(" per subscriber ip4-prefix ", d.prefixes[0], " ip6-prefix ", d.prefixes[1])
	}
	return words
}

type direction uint8

const (
	input direction = iota
	output
)

func (d direction) String() string { return [...]string{"input", "output"}[d] }

// place is where a policer can be applied.
type place struct {
	id            vector.Interface
	direction     direction
	perSubscriber bool
}

func placesOf(id vector.Interface) [4]place {
	return [...]place{{id, input, false}, {id, input, true}, {id, output, false}, {id, output, true}}
}

// Settings is the policers by name, and the interfaces that they are applied to.
type Settings struct {
	policers      map[string]definition
	applied       map[place]string
	perSubscriber int
}

// User is implemented by other features' settings that name policers.
type User interface {
	// ForgetPolicer refuses the deletion of a policer that is in use.
	ForgetPolicer(name string) error
}

// Check returns an error if there is no policer of the name.
func Check(c *control.Config, name string) error {
	if _, ok := control.Read[*Settings](c).policers[name]; !ok {
		return fmt.Errorf("there is no policer %s", name)
	}
	return nil
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{maps.Clone(s.policers), maps.Clone(s.applied), s.perSubscriber}
}

func (s *Settings) names() []string { return slices.Sorted(maps.Keys(s.policers)) }

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, name := range s.names() {
		fmt.Fprintln(w, "policer add name", name, s.policers[name])
	}
	s.eachUse(c, func(name string, d direction, i *iface.Interface) {
		fmt.Fprintln(w, "policer", d, "name", name, i.Name)
	})
}

func (s *Settings) eachUse(c *control.Config, use func(name string, d direction, i *iface.Interface)) {
	for _, i := range iface.All(c) {
		for _, at := range placesOf(i.ID) {
			if name := s.applied[at]; name != "" {
				use(name, at.direction, i)
			}
		}
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	for _, at := range placesOf(i.ID) {
		delete(control.Edit[*Settings](tx).applied, at)
	}
	return nil
}
