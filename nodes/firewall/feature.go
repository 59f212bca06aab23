// Package firewall judges routed packets by an ordered list of named rules. A stateful rule judges
// a flow's first packet, and the flow then vouches for the rest.
package firewall

import (
	"cmp"

	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Firewall",
		Settings: &Settings{},
		Build:    build,
		Names: map[string]func(*control.Call) []string{
			"rule":     ruleNames,
			"protocol": func(*control.Call) []string { return ip.ProtocolNames() },
		},
		Commands: []control.Command{{
			Syntax: "firewall add (permit | deny | reject) [from <from:interface>] [to (local | <to:interface>)] " +
				"[proto <protocol:name>] [src <src:prefix>] [dst <dst:prefix>] [sport <sport:ports>] [dport <dport:ports>] " +
				"[stateless] [name <name>] [before <rule:name>]",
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
			Help:   "List the rules in order, with the number of packets that each has decided.",
			Run:    show,
		}, {
			Syntax: "clear firewall counters",
			Help:   "Zero the rules' counters.",
			Run:    clearCounters,
		}},
	}
}

func build(b *control.Build) error {
	s, p := control.Read[*Settings](b.Config), cmp.Or(control.Shared[policy](b.Previous), &policy{})
	if p.settings != s {
		p = newPolicy(s, p, b.Engine.Workers())
	}
	control.Share(b, p)
	if !s.filters() {
		return nil
	}
	if p.tracks {
		track.Need(b).Routed = true
	}
	spec := nodeSpec(p, b.Config)
	b.Graph.Add(spec)
	for _, chain := range chains() {
		b.Graph.Join(chain, ip.RankFirewall, spec.Name)
	}
	return nil
}

func ruleNames(c *control.Call) (names []string) {
	for _, r := range control.Read[*Settings](c.Config).rules {
		names = append(names, r.name)
	}
	return names
}
