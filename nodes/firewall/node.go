package firewall

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// Edges. The first four are each the first of a pair, by IP version.
const (
	forwarded dataplane.Edge = 2 * iota
	delivered
	unroutable
	rejected
	denied
)

const (
	invalid = denied + 1 + iota
	fragment
	damaged
	tableFull
	again
)

func nodeSpec(p *policy, config *control.Config) dataplane.Spec {
	var edges []dataplane.Target
	for _, chain := range chains() {
		edges = append(edges, dataplane.Along(chain, ip.RankFirewall))
	}
	edges = append(edges, ip.V4.Refuser(), ip.V6.Refuser(),
		dataplane.Drop("denied"),
		dataplane.Drop("invalid: belongs to no flow"),
		dataplane.Drop("fragment cannot be judged"),
		dataplane.Drop("invalid: damaged extension headers"),
		dataplane.Drop("flow table full"))
	if p.tracks {
		edges = append(edges, dataplane.To(track.Node))
	}
	return dataplane.Spec{
		Name:     "firewall",
		Help:     "Judges routed packets by the rules, and starts the flows of those that it permits.",
		Edges:    edges,
		Describe: p.describe,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &node{policy: p, worker: s.Worker}
			if !p.tracks {
				return dataplane.Node{Process: n.stateless}, nil
			}
			var err error
			n.tracker, _, err = track.Attach(s, config)
			return dataplane.Node{Process: n.stateful, Start: func() { n.tracker.Generation = p.generation }}, err
		},
	}
}

// chains lists those that the firewall stands in, in the order of its edges.
func chains() []dataplane.Chain {
	return []dataplane.Chain{
		ip.V4.Forwarded(), ip.V6.Forwarded(), ip.V4.Delivered(), ip.V6.Delivered(), ip.V4.Unroutable(), ip.V6.Unroutable(),
	}
}

type node struct {
	*policy
	worker  int
	tracker *track.Tracker
	changed bool // a flow has been opened or ended during this call
	point   point
}

// pass lets row r go where routing sent it.
func pass(b *dataplane.Batch, r dataplane.Row) {
	edge := forwarded
	switch b.Out[r] {
	case vector.Local:
		edge = delivered
	case iface.Nowhere:
		edge = unroutable
	}
	b.Next[r], b.Arg[r] = edge+ip.Side(b, r), 0
}

func (n *node) stateless(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		if pass(b, r); !exempt(b, r) {
			n.judge(b, r, caseStray)
		}
	}
}

func (n *node) stateful(b *dataplane.Batch, rows []dataplane.Row) {
	for n.changed = false; ; rows = rows[1:] {
		if rows = rows[passAdmitted(b, rows, &n.tracker.Admitted):]; len(rows) == 0 {
			return
		}
		n.consider(b, rows[0])
	}
}

// passAdmitted passes rows up to the first that its flow does not vouch for, and returns its index.
//
//go:noinline
func passAdmitted(b *dataplane.Batch, rows []dataplane.Row, admitted *[vector.Size]vector.Interface) int {
	for i, r := range rows {
		if pass(b, r); admitted[r] != b.Out[r] {
			return i
		}
	}
	return len(rows)
}

// consider decides a packet that its flow, if it has one, does not vouch for.
func (n *node) consider(b *dataplane.Batch, r dataplane.Row) {
	t := n.tracker
	switch standing := t.Standing[r]; {
	case n.changed && standing != track.Tracked && t.Overtaken(r):
		b.Next[r] = again
	case b.In[r] == vector.Local && standing == track.Opening && b.Out[r] != iface.Nowhere:
		if f := n.open(b, r); f != nil {
			f.Paths[conntrack.Reply] = f.Paths[conntrack.Original].Mirror()
		}
	case exempt(b, r):
	case standing == track.Stray:
		n.judge(b, r, caseStray)
	case standing == track.Opening:
		if rule := n.judge(b, r, caseOpening); rule != noMatch && !n.rules[rule].stateless {
			if f := n.open(b, r); f != nil {
				f.Paths[conntrack.Reply] = n.replyPath(f.Paths[conntrack.Original], rule)
			} else {
				b.Next[r] = tableFull
			}
		}
	default:
		n.rejudge(b, r)
	}
}

// judge tries the rules on row r itself. It returns the rule that permits it, or noMatch.
func (n *node) judge(b *dataplane.Batch, r dataplane.Row, inCase uint64) int {
	if b.Flags[r]&vector.NoTransport != 0 && vector.IsExtension(b.Proto[r]) && b.Flags[r]&vector.Six != 0 {
		b.Next[r] = damaged // not even its protocol is known
		return noMatch
	}
	n.point.setPacket(b, r, inCase)
	rule := n.classifier.match(&n.point, noMatch)
	if rule != noMatch {
		n.hits[rule][n.worker].packets++
		b.Arg[r] = ruleNote(rule)
	}
	switch {
	case rule != noMatch && n.rules[rule].action == permit:
		return rule
	case rule != noMatch && n.rules[rule].action == reject:
		ip.Refuse(b, r, rejected+ip.Side(b, r), ip.Prohibited, uint32(rule)+1)
	case rule < len(n.settings.rules):
		b.Next[r] = denied
	case b.Flags[r]&vector.Fragment != 0:
		b.Next[r] = fragment
	case inCase == caseStray && (rule == noMatch || !n.rules[rule].stateless):
		b.Next[r] = invalid
	default:
		b.Next[r] = denied
	}
	return noMatch
}

// ruleNote records a rule in the Arg column, where [ip.Refuse] keeps its detail.
func ruleNote(rule int) uint32 { return uint32(rule+1) << 8 }

func (p *policy) describe(packet *vector.Packet) string {
	if rule := int(packet.Arg >> 8); rule > 0 {
		return "rule " + p.rules[rule-1].name
	}
	return ""
}

func (n *node) open(b *dataplane.Batch, r dataplane.Row) *conntrack.Flow {
	n.changed = true
	f := n.tracker.Open(b, r)
	if f != nil {
		f.Generation, f.Paths[conntrack.Original] = n.generation, conntrack.Path{In: b.In[r], Out: b.Out[r]}
	}
	return f
}
