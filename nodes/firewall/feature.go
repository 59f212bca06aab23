// Package firewall judges routed packets by an ordered list of named rules. A stateful rule judges
// a flow's first packet, and the flow then vouches for the rest.
package firewall

import (
	"cmp"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/nodes/synproxy"
	"weft/nodes/track"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Firewall",
		Settings: &Settings{},
		Build:    build,
		Exports:  []control.Export{{Name: "firewall_rule", Command: "show firewall"}},
		Names: map[string]func(*control.Call) []string{
			"rule":     ruleNames,
			"protocol": func(*control.Call) []string { return ip.ProtocolNames() },
		},
		Commands: []control.Command{{
			Syntax: "firewall add (permit | deny | reject) [from <from:interface>] [to (local | <to:interface>)] " +
				"[proto <protocol:name>] [src (set <src-set:set> | <src:prefix>)] [dst (set <dst-set:set> | <dst:prefix>)] " +
				"[sport (set <sport-set:set> | <sport:ports>)] [dport (set <dport-set:set> | <dport:ports>)] " +
				"[stateless] [synproxy] [source-rate <flows-per-second:number>] [police <policer:name>] [log] [name <name>] [before <rule:name>]",
			Help:   "Add a rule, last or before another. Without `to` it is about forwarded traffic only.",
			Change: addRule,
		}, {
			Syntax: "firewall del <rule:name>",
			Help:   "Delete a rule. Flows that no other rule admits end with their next packet.",
			Change: deleteRule,
		}, {
			Syntax: "firewall default (forward | local) (permit | deny)",
			Help:   "Decide packets that match no rule. If this is not chosen, the first permit rule makes it deny.",
			Change: setDefault,
		}, {
			Syntax: "show firewall",
			Help:   "List the rules in order, with the packets and bytes that each has decided.",
			Run:    show,
		}, {
			Syntax: "clear firewall counters",
			Help:   "Zero the rules' counters.",
			Run:    clearCounters,
		}},
	}
}

func build(b *control.Build) error {
	demand, previous := track.Need(b), cmp.Or(control.Shared[policy](b.Previous), &policy{ruleset: &ruleset{}})
	p := previous.successor(control.Read[*Settings](b.Config), sets.Running(b.Running), demand.Boundary, b.Engine.Workers())
	if control.Share(b, p); p != previous {
		if err := p.settings.checkBlocks(b.Config); err != nil {
			return err
		}
	}
	helps, err := buildAids(b, p)
	if err != nil || !p.stops() {
		return err
	}
	if demand.Whole = true; p.stateful() {
		demand.Routed, demand.Proxied = true, p.proxies
		synproxy.Add(b)
	}
	spec := nodeSpec(p, helps, b.Running)
	b.Graph.Add(spec)
	for _, chain := range chains() {
		b.Graph.Join(chain, ip.RankFirewall, spec.Name)
	}
	if p.polices {
		addPolicing(b, p)
	}
	return nil
}

// aids is what only some rules need. Each part lasts for as long as any does.
type aids struct {
	sources *sources
	lines   *dataplane.Feed[entry]
}

func buildAids(b *control.Build, p *policy) (_ *aids, err error) {
	previous, next := cmp.Or(control.Shared[aids](b.Previous), &aids{}), &aids{}
	control.Share(b, next)
	if p.limits {
		if next.sources = previous.sources; next.sources == nil {
			next.sources = &sources{hasher: vector.NewHasher(b.Seed, "sources")}
		}
	}
	// A log's sink does not fail.
	switch {
	case p.logs && previous.lines != nil:
		next.lines = previous.lines
	case p.logs:
		if next.lines, err = dataplane.NewFeed(b.Engine, linesInAll, logSink{b.Log}); err == nil {
			b.OnAbort(func() { _ = next.lines.Close() })
		}
	case previous.lines != nil:
		b.OnCommit(func() { _ = previous.lines.Close() })
	}
	return next, err
}

func ruleNames(c *control.Call) (names []string) {
	for _, r := range control.Read[*Settings](c.Config).rules {
		names = append(names, r.name)
	}
	return names
}
