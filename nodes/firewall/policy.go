package firewall

import (
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/sets"
	"weft/nodes/track"
	"weft/vector"
)

// ruleset is what follows from the rules alone. After the user's come the two defaults, and then
// the guard, which stands in for a default that would let something new in through a NAT.
type ruleset struct {
	settings     *Settings
	rules        []*rule
	classifier   classifier
	hits         []hits      // by rule
	outcomes     [][]outcome // by worker, then by rule
	tracks       bool
	selective    bool // some rule is more than a block
	stopsReplies bool // some rule could
	logs         bool
	limits       bool
	proxies      bool
	polices      bool
}

// hits is, by worker, what a rule has decided. Each fills a cache line.
type hits []hit

type hit struct {
	packets, bytes uint64
	unlogged       uint64
	logging        dataplane.Limiter
	_              [32]byte
}

func newRuleset(s *Settings, previous *ruleset, workers int) *ruleset {
	p := &ruleset{settings: s, rules: slices.Clone(s.rules)}
	var stateful [2]bool
	for _, r := range s.rules {
		stateful[r.traffic()] = stateful[r.traffic()] || !r.stateless
		// Replies to the router's own flows must be told from the rest.
		p.tracks = p.tracks || !r.stateless || r.traffic() == local && r.action != permit
		p.stopsReplies = p.stopsReplies || r.stateless && r.action != permit
		p.polices, p.selective = p.polices || r.policer != "", p.selective || !r.blocks
		p.logs, p.limits, p.proxies = p.logs || r.log, p.limits || r.sourceRate > 0, p.proxies || r.synProxy
	}
	p.tracks = p.tracks || s.defaults[local] == deny
	for t, to := range [...]vector.Interface{forward: anyInterface, local: vector.Local} {
		p.rules = append(p.rules, &rule{
			name: "default " + traffic(t).String(), action: max(s.defaults[t], permit),
			from: anyInterface, to: to, proto: anyProto, stateless: !stateful[t],
		})
	}
	var boxes []box
	for i, r := range p.rules {
		boxes = r.appendBoxes(boxes, i)
	}
	p.classifier, p.rules = newClassifier(boxes), append(p.rules, &rule{name: "new from outside", action: deny})

	p.carryCounts(previous, workers)
	for worker := range workers {
		outcomes := make([]outcome, len(p.rules))
		for i, r := range p.rules {
			outcomes[i] = outcome{&p.hits[i][worker], r.action, r.log}
		}
		p.outcomes = append(p.outcomes, outcomes)
	}
	return p
}

// carryCounts has rules go on counting: those that stay, and those that an apply or a rollback has made anew.
func (p *ruleset) carryCounts(previous *ruleset, workers int) {
	unnamed := func(r rule) rule {
		r.name, r.serial, r.position = "", 0, control.Position{}
		return r
	}
	places, alike := map[*rule]int{}, map[rule][]hits{}
	for i, r := range p.rules {
		places[r] = i
	}
	p.hits = make([]hits, len(p.rules))
	for i, r := range previous.rules {
		if previous.implied(i) {
			p.hits[i-len(previous.rules)+len(p.rules)] = previous.hits[i]
		} else if at, stays := places[r]; stays {
			p.hits[at] = previous.hits[i]
		} else if p.settings.parent != previous.settings.self {
			alike[unnamed(*r)] = append(alike[unnamed(*r)], previous.hits[i])
		}
	}
	for i, r := range p.rules {
		if old := alike[unnamed(*r)]; p.hits[i] == nil && len(old) > 0 {
			p.hits[i], alike[unnamed(*r)] = old[0], old[1:]
		} else if p.hits[i] == nil {
			p.hits[i] = make(hits, workers)
		}
	}
}

// outcome is all that most packets need of their rule, packed close.
type outcome struct {
	*hit
	action action
	log    bool
}

func (p *ruleset) guard() int { return len(p.rules) - 1 }

// implied reports whether a rule, or noMatch, is none of the user's.
func (p *ruleset) implied(rule int) bool { return rule >= len(p.settings.rules) }

// policy is all that decides a flow. Any change to it makes a new generation.
type policy struct {
	*ruleset
	generation uint32
	sets       *sets.Sets
	boundary   *track.Boundary
	filters    []filter // by rule
	large      []setUse // a few sets that do not stay in the cache
}

func (p *policy) successor(s *Settings, all *sets.Sets, boundary *track.Boundary, workers int) *policy {
	if p.settings == s && p.sets == all && p.boundary == boundary {
		return p
	}
	next := &policy{ruleset: p.ruleset, generation: p.generation + 1, sets: all, boundary: boundary}
	if p.settings != s {
		next.ruleset = newRuleset(s, p.ruleset, workers)
	}
	next.filters = make([]filter, len(s.rules))
	for i, r := range s.rules {
		for condition, name := range r.sets {
			if name == "" {
				continue
			}
			use := setUse{all.ByName[name], vector.Side(condition)}
			next.filters[i][condition] = use.set
			if condition <= setDst && use.set.Len() > 10_000 && len(next.large) < 8 && !slices.Contains(next.large, use) {
				next.large = append(next.large, use)
			}
		}
	}
	return next
}

// stops reports whether any packet could be stopped.
func (p *policy) stops() bool {
	return len(p.settings.rules) > 0 || slices.Contains(p.settings.defaults[:], deny) || p.boundary != nil
}

func (p *policy) stateful() bool { return p.tracks || p.boundary != nil }
