package firewall

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// MaxRules is the most rules.
const MaxRules = 200_000

type action uint8

const (
	unchosen action = iota
	permit
	deny
	reject
)

func (a action) String() string { return [...]string{"", "permit", "deny", "reject"}[a] }

// traffic is the kind of traffic that a rule is about.
type traffic uint8

const (
	forward traffic = iota
	local
)

func (t traffic) String() string { return [...]string{"forward", "local"}[t] }

const (
	anyInterface = ^vector.Interface(0)
	anyProto     = -1
)

type portRange struct {
	given     bool
	low, high uint16
}

// rule never changes once it has been added.
type rule struct {
	name         string
	action       action
	from, to     vector.Interface
	proto        int
	src, dst     netip.Prefix // invalid for any
	sport, dport portRange
	sets         [4]string // by condition, the set that stands for it
	stateless    bool
	synProxy     bool
	sourceRate   int
	policer      string
	log          bool
	blocks       bool // it stops the members of a timed set
	serial       int
	position     control.Position
}

func (r *rule) traffic() traffic {
	if r.to == vector.Local {
		return local
	}
	return forward
}

// conditions returns the words of the rule between its action and its name.
func (r *rule) conditions(c *control.Config) string {
	var words []string
	add := func(given bool, keyword, value string) {
		if given {
			words = append(words, keyword, value)
		}
	}
	add(r.from != anyInterface, "from", iface.Name(c, r.from))
	add(r.to != anyInterface, "to", iface.Name(c, r.to))
	add(r.proto != anyProto, "proto", ip.ProtocolName(uint8(r.proto)))
	for condition, plain := range [...]struct {
		given          bool
		keyword, value string
	}{
		setSrc: {r.src.IsValid(), "src", r.src.String()}, setDst: {r.dst.IsValid(), "dst", r.dst.String()},
		setSrcPort: {r.sport.given, "sport", command.FormatPorts(r.sport.low, r.sport.high)},
		setDstPort: {r.dport.given, "dport", command.FormatPorts(r.dport.low, r.dport.high)},
	} {
		add(r.sets[condition] != "", plain.keyword, "set "+r.sets[condition])
		add(r.sets[condition] == "" && plain.given, plain.keyword, plain.value)
	}
	add(r.sourceRate > 0, "source-rate", fmt.Sprint(r.sourceRate))
	add(r.policer != "", "police", r.policer)
	for i, given := range [...]bool{r.stateless, r.synProxy, r.log} {
		if given {
			words = append(words, [...]string{"stateless", "synproxy", "log"}[i])
		}
	}
	return strings.Join(words, " ")
}

// Settings is the rules, in order, and what becomes of packets that match none.
type Settings struct {
	rules    []*rule
	defaults [2]action // by traffic

	draft *draft // stands in for rules during a transaction
	added int

	self, parent *byte // tell an edit of other settings from a whole replacement
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	return &Settings{draft: newDraft(s.rules), defaults: s.defaults, added: s.added, self: new(byte), parent: s.self}
}

// all yields the rules, during a transaction too.
func (s *Settings) all() iter.Seq[*rule] {
	if s.draft != nil {
		return s.draft.all
	}
	return slices.Values(s.rules)
}

// Seal implements [control.Sealer].
func (s *Settings) Seal() error {
	s.rules, s.draft = slices.Collect(s.all()), nil
	var faults [2]error
	for _, r := range slices.Backward(s.rules) {
		if t := r.traffic(); s.defaults[t] == unchosen && !r.blocks {
			faults[t] = r.position.Wrap(fmt.Errorf(
				"the %v rules only deny, which leaves other traffic undecided; first choose with `firewall default %v permit` or `deny`", t, t))
		}
	}
	return errors.Join(faults[:]...)
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for t, verdict := range s.defaults {
		if verdict != unchosen {
			fmt.Fprintln(w, "firewall default", traffic(t), verdict)
		}
	}
	for _, r := range s.rules {
		fmt.Fprintln(w, strings.TrimSpace(fmt.Sprint("firewall add ", r.action, " ", r.conditions(c))), "name", r.name)
	}
}

// ForgetInterface implements [iface.User]. Deleting a rule could open the firewall, so it refuses.
func (s *Settings) ForgetInterface(_ *control.Tx, i *iface.Interface) error {
	for r := range s.all() {
		if r.from == i.ID || r.to == i.ID {
			return fmt.Errorf("firewall rule %s uses interface %s; delete the rule first", r.name, i.Name)
		}
	}
	return nil
}

// ForgetSet implements [sets.User].
func (s *Settings) ForgetSet(name string) error {
	for r := range s.all() {
		if slices.Contains(r.sets[:], name) {
			return fmt.Errorf("firewall rule %s uses set %s; delete the rule first", r.name, name)
		}
	}
	return nil
}

// ForgetPolicer implements [police.User].
func (s *Settings) ForgetPolicer(name string) error {
	for r := range s.all() {
		if r.policer == name {
			return fmt.Errorf("firewall rule %s uses policer %s; delete the rule first", r.name, name)
		}
	}
	return nil
}
