package firewall

import (
	"slices"

	"weft/vector"
)

// policy is the rules of a running configuration. The two defaults are its last rules.
type policy struct {
	settings   *Settings
	generation uint32
	rules      []*rule
	classifier classifier
	hits       []hits // by rule
	tracks     bool
}

// hits counts, by worker, the packets that a rule has decided.
type hits []struct {
	packets uint64
	_       [56]byte
}

func newPolicy(s *Settings, previous *policy, workers int) *policy {
	p := &policy{settings: s, generation: previous.generation + 1, rules: slices.Clone(s.rules)}
	var stateful [2]bool
	for _, r := range s.rules {
		stateful[r.traffic()] = stateful[r.traffic()] || !r.stateless
		// Replies to the router's own flows must be told from the rest.
		p.tracks = p.tracks || !r.stateless || r.traffic() == local && r.action != permit
	}
	p.tracks = p.tracks || s.defaults[local] == deny
	for t, to := range [...]vector.Interface{forward: anyInterface, local: vector.Local} {
		p.rules = append(p.rules, &rule{name: "default " + traffic(t).String(), action: max(s.defaults[t], permit),
			from: anyInterface, to: to, proto: anyProto, stateless: !stateful[t]})
	}

	counted := map[*rule]hits{}
	for i, r := range previous.rules {
		counted[r] = previous.hits[i]
	}
	var boxes []box
	for i, r := range p.rules {
		if counted[r] == nil {
			counted[r] = make(hits, workers)
		}
		p.hits = append(p.hits, counted[r])
		boxes = r.appendBoxes(boxes, i)
	}
	if len(previous.hits) > 0 { // the defaults go on counting
		copy(p.hits[len(s.rules):], previous.hits[len(previous.settings.rules):])
	}
	p.classifier = newClassifier(boxes)
	return p
}

// filters reports whether any packet could be stopped.
func (s *Settings) filters() bool { return len(s.rules) > 0 || slices.Contains(s.defaults[:], deny) }
