package firewall

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/track"
	"weft/vector"
)

// A flow remembers the paths on which it was admitted, and under which policy. These are only a
// cache: a packet of a flow passes if the flow's first packet would be admitted now, on the path
// that this packet implies, and no earlier stateless rule stops the packet itself.

// rejudge decides a packet of a flow that has not been admitted on this path under this policy.
func (n *node) rejudge(b *dataplane.Batch, r dataplane.Row) {
	t := n.tracker
	id := t.Flow[r]
	f, tuple := t.Table.Flow(id), t.Table.Tuple(id)
	recorded := f.Paths[conntrack.Original]
	rule, admitted := n.admits(tuple, recorded)
	if f.Generation != n.generation {
		if !admitted {
			t.Table.End(id)
			n.changed, b.Next[r] = true, again
			return
		}
		f.Generation, f.Paths[conntrack.Reply] = n.generation, n.replyPath(recorded, rule)
	}

	d, path := t.Direction(r, f), conntrack.Path{In: b.In[r], Out: b.Out[r]}
	if t.Standing[r] != track.Related { // an error may come from anywhere
		implied := path
		if d == conntrack.Reply {
			implied = path.Mirror()
		}
		rule, admitted = n.admits(tuple, implied)
		// A packet from outside cannot stand in for the router's own reply.
		admitted = admitted && (d == conntrack.Original || (implied.Out == vector.Local) == (recorded.Out == vector.Local))
	}
	n.point.setPacket(b, r, caseOfFlow)
	switch {
	case !admitted: // the flow does not vouch for it, but a stateless rule may
		n.judge(b, r, caseStray)
	case n.stopped(rule):
		b.Next[r] = denied
	case t.Standing[r] == track.Unjudged:
		f.Paths[d], b.Next[r] = path, again
	case t.Standing[r] == track.Tracked:
		f.Paths[d] = path
	}
}

// admits returns the rule that decides a flow's first packet on a path, and whether it makes a flow.
// It leaves that packet in n.point.
func (n *node) admits(tuple conntrack.Tuple, path conntrack.Path) (rule int, admitted bool) {
	n.point.setFlow(tuple, path, caseOpening)
	if path.In == vector.Local {
		return 0, true
	}
	rule = n.classifier.match(&n.point, noMatch)
	return rule, n.rules[rule].action == permit && !n.rules[rule].stateless
}

// stopped reports whether a stateless rule before the given one stops the packet in n.point.
func (n *node) stopped(admitting int) bool {
	rule := n.classifier.match(&n.point, admitting)
	return rule < admitting && n.rules[rule].action != permit
}

// replyPath returns the path on which replies need no judging, given the first packet in n.point.
func (n *node) replyPath(original conntrack.Path, admitting int) conntrack.Path {
	if n.point.reverse(); n.stopped(admitting) {
		return conntrack.Path{In: track.NoInterface, Out: track.NoInterface}
	}
	return original.Mirror()
}
