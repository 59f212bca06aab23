package firewall

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/police"
	"weft/nodes/track"
	"weft/vector"
)

// addPolicing adds the node that holds permitted packets to their rule's policer.
func addPolicing(b *control.Build, p *policy) {
	const name = "firewall-policer"
	policers := make([]*police.Policer, len(p.rules))
	for i, r := range p.rules {
		policers[i] = police.Running(b.Running).ByName[r.policer]
	}
	var edges []dataplane.Target
	for _, chain := range chains()[:unroutable] {
		edges = append(edges, dataplane.Along(chain, ip.RankPoliceRule))
		b.Graph.Join(chain, ip.RankPoliceRule, name)
	}
	b.Graph.Add(dataplane.Spec{
		Name: name, Help: "Drops packets that are over the rate of the rule that permits them.", Paced: true,
		Edges: append(edges, dataplane.Drop(police.Reason)),
		New: func(s *dataplane.Setup) (_ dataplane.Node, err error) {
			n := &policing{policy: p, policers: policers}
			if n.filters, _, err = p.filtersOn(s, b.Running); err != nil {
				return dataplane.Node{}, err
			}
			if n.officer, err = police.NewOfficer(s); err != nil || !p.stateful() {
				return dataplane.Node{Process: n.process}, err
			}
			if n.tracker, _, err = track.Attach(s, b.Running); err == nil {
				n.admitters, err = track.NewPerFlow[admitter](s, b.Running, "admitting rules")
			}
			return dataplane.Node{Process: n.process}, err
		},
	})
}

type policing struct {
	*policy
	filters   []filter
	policers  []*police.Policer // by rule
	officer   *police.Officer
	tracker   *track.Tracker
	admitters *track.PerFlow[admitter] // nil if nothing is tracked
	point     point
}

// admitter is the rule that admits a flow. It is found again under each policy, and so after a restart.
type admitter struct {
	generation uint32
	rule       int32
}

func (n *policing) process(b *dataplane.Batch, rows []dataplane.Row) {
	const overRate = unroutable // it follows the pairs of edges that this node has
	if n.admitters != nil {
		n.admitters.Find(b, rows)
	}
	for _, r := range rows {
		if b.Next[r] = forwarded + ip.Side(b, r); b.Out[r] == vector.Local {
			b.Next[r] += delivered
		}
		if rule, opener := n.ruleOf(b, r); rule != noMatch {
			n.officer.Book(b, r, n.policers[rule], opener)
		}
	}
	n.officer.Judge(b, overRate)
}

// ruleOf returns the rule that lets row r pass, and at which of its ends is the host that began.
func (n *policing) ruleOf(b *dataplane.Batch, r dataplane.Row) (rule int, opener vector.Side) {
	if mayBeExempt(b, r) && b.In[r] != vector.Local && exempt(b, r) {
		return noMatch, opener
	}
	if n.admitters != nil {
		if known := n.admitters.Of(r); known != nil {
			id, back := n.admitters.Flow(r)
			if known.generation != n.tracker.Generation {
				*known = admitter{n.tracker.Generation, int32(n.ruleOfFlow(id))}
			}
			if back {
				opener = vector.Destination
			}
			return int(known.rule), opener
		}
	}
	n.point.setPacket(b, r, caseStray)
	return n.ruleOfPoint(), opener
}

func (n *policing) ruleOfFlow(id conntrack.ID) int {
	n.point.setFlow(n.tracker.Table.Tuple(id), n.tracker.Table.Flow(id).Paths[conntrack.Original])
	return n.ruleOfPoint()
}

func (n *policing) ruleOfPoint() int {
	if n.point.path().In == vector.Local { // no rule is about the router's own
		return noMatch
	}
	return n.classifier.match(&n.point, n.filters, noMatch)
}
