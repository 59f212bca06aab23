package firewall

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/nodes/synproxy"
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
	damaged
	noRoom
	overRate
	unmapped
	again
	challenge
)

func nodeSpec(p *policy, helps *aids, running *control.Running) dataplane.Spec {
	var edges []dataplane.Target
	for _, chain := range chains() {
		edges = append(edges, dataplane.Along(chain, ip.RankFirewall))
	}
	edges = append(edges, ip.V4.Refuser(), ip.V6.Refuser(),
		dataplane.Drop("denied"), dataplane.Drop("invalid: belongs to no flow"), dataplane.Drop("invalid: damaged extension headers"),
		dataplane.Drop("flow table full"), dataplane.Drop("source opens flows too fast"), dataplane.Drop("nat: no session for a flow from outside"))
	needs := ""
	if p.stateful() {
		needs = track.Findings
		edges = append(edges, dataplane.To(track.Node), dataplane.To(synproxy.Challenger))
	}
	return dataplane.Spec{
		Name:     "firewall",
		Help:     "Judges routed packets by the rules, and starts the flows of those that it permits.",
		Edges:    edges,
		Describe: p.describe,
		Needs:    needs,
		New: func(s *dataplane.Setup) (_ dataplane.Node, err error) {
			n := &node{policy: p, aids: helps, config: running.Config, worker: s.Worker, outcomes: p.outcomes[s.Worker], reporter: track.Reports(s, running)}
			if n.filters, n.timed, err = p.filtersOn(s, running); err != nil || !p.stateful() {
				return dataplane.Node{Process: n.withoutFlows}, err
			}
			n.cookies = synproxy.NewCookies(s.Seed)
			v, _ := dataplane.Keep(s, "review", func() (*review, error) { return &review{}, nil })
			made := dataplane.Node{Process: n.withFlows, Start: func() { v.start(n.tracker, p) }}
			if n.timed != nil {
				made.Tick = func(b *dataplane.Batch) { v.tick(b, n.tracker, n.timed) }
			}
			n.tracker, _, err = track.Attach(s, running)
			return made, err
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
	*aids
	filters  []filter
	timed    *sets.Members // nil unless a rule has a timed set
	config   *control.Config
	worker   int
	tracker  *track.Tracker
	reporter *track.Reporter
	cookies  *synproxy.Cookies
	logging  dataplane.Limiter
	changed  bool // a flow has been opened or ended during this call
	outcomes []outcome
	sweep    sweep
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

func (n *node) withoutFlows(b *dataplane.Batch, rows []dataplane.Row) {
	judged := 0
	for _, r := range rows {
		if pass(b, r); !mayBeExempt(b, r) || !exempt(b, r) {
			n.sweep.points[r].setPacket(b, r, caseStray)
			b.Spare[uint8(judged)] = r
			judged++
		}
	}
	n.match(b, b.Spare[:judged])
	for _, r := range b.Spare[:judged] {
		n.decide(b, r)
	}
}

func (n *node) match(b *dataplane.Batch, rows []dataplane.Row) {
	if n.timed != nil {
		n.timed.Advance(b.Now)
	}
	if len(n.large) > 0 {
		n.sweep.warmUp(b, rows, n.large)
	}
	n.sweep.match(&n.classifier, n.filters, rows)
}

func (n *node) withFlows(b *dataplane.Batch, rows []dataplane.Row) {
	t := n.tracker
	rows = vector.SieveAllowed(&b.Vector, rows, &t.Admitted, &b.Next)
	if rows = rows[passAdmitted(b, rows, &t.Admitted):]; len(rows) == 0 {
		return
	}
	// Matching depends on no flow, so it can be done ahead for all rows that have none.
	flowless := 0
	for _, r := range rows {
		if standing := t.Standing[r]; standing == track.Opening || standing == track.Stray {
			n.sweep.points[r].setPacket(b, r, [...]uint64{caseOpening, caseStray}[standing-track.Opening])
			b.Spare[uint8(flowless)] = r
			flowless++
		}
	}
	n.match(b, b.Spare[:flowless])
	if t.Translator != nil {
		t.Translator.Prepare(b, b.Spare[:flowless])
	}
	for n.changed = false; len(rows) > 0; rows = rows[1+passAdmitted(b, rows[1:], &t.Admitted):] {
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
	case n.changed && t.Overtaken(r):
		b.Next[r] = again
	case b.In[r] == vector.Local && standing == track.Opening && b.Out[r] != iface.Nowhere:
		n.openOwn(b, r)
	case exempt(b, r):
	case standing != track.Stray && standing != track.Opening:
		n.rejudge(b, r)
	case n.proxies && t.Flow[r] == 0 && n.openProven(b, r):
	case standing == track.Stray:
		n.decide(b, r)
	default:
		n.admit(b, r)
	}
}
