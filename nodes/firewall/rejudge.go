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
	recorded, d, path := f.Paths[conntrack.Original], t.Direction(r, f), pathOf(b, r)
	p := &n.sweep.points[r]
	rule, admitted := n.admits(p, id, tuple, recorded)
	// A flow that routing has moved across a NAT, or to another uplink, must start again.
	// So must one that an inside host finds wrongly translated, since another may have opened it in that host's name.
	astray := t.Standing[r] != track.Related && d == conntrack.Original && !n.translatedRightly(id, path)
	moved := astray && (path.In == recorded.In || n.boundary.Leaves(path))
	if f.Generation != t.Generation || moved {
		if !admitted || moved || !n.translatedRightly(id, recorded) {
			t.Table.End(id, conntrack.Revoked)
			n.changed, b.Next[r] = true, again
			return
		}
		f.Generation, f.Paths[conntrack.Reply] = t.Generation, n.replyPath(p, rule)
	}
	if t.Standing[r] != track.Related { // an error may come from anywhere
		implied := path
		if d == conntrack.Reply {
			implied = path.Mirror()
		}
		rule, admitted = n.admits(p, id, tuple, implied)
		// A packet that forges the router's address stands in neither for its request nor for its reply.
		admitted = admitted && (implied.In == vector.Local) == (recorded.In == vector.Local) &&
			(d == conntrack.Original || (implied.Out == vector.Local) == (recorded.Out == vector.Local))
	}
	if astray { // from elsewhere, it gets neither the flow's word nor its outside endpoint
		admitted, t.Outside[r] = false, 0
	}
	switch p.setPacket(b, r, caseOfFlow); {
	case !admitted: // the flow does not vouch for it, but a stateless rule may
		p[wordKind] &^= bitOfFlow
		fallthrough
	case n.stopped(p, rule):
		n.sweep.matched[r] = int32(n.classifier.match(p, n.filters, noMatch))
		n.decide(b, r)
	case t.Standing[r] == track.Unjudged:
		f.Paths[d], b.Next[r] = path, again
	case t.Standing[r] == track.Tracked:
		f.Paths[d] = path
	}
}

// admits returns the rule that decides a flow's first packet on a path, and whether it makes a flow.
// It leaves that packet in p.
func (n *node) admits(p *point, id conntrack.ID, tuple conntrack.Tuple, path conntrack.Path) (rule int, admitted bool) {
	p.setFlow(tuple, path)
	if path.In == vector.Local {
		return 0, true
	}
	rule = n.classifier.match(p, n.filters, noMatch)
	binding, translated := n.tracker.Table.Binding(id)
	query := tuple.Proto == vector.ProtoICMP || tuple.Proto == vector.ProtoICMP6
	if n.implied(rule) && n.guarded(p, binding.Outside, translated && binding.Inbound, query) {
		rule = n.guard()
	}
	return rule, n.rules[rule].action == permit && n.makesFlow(rule, path, translated)
}

func (n *node) translatedRightly(id conntrack.ID, path conntrack.Path) bool {
	return n.tracker.Translator == nil || n.tracker.Translator.Holds(id, path)
}

// stopped reports whether a stateless rule before the given one stops a packet.
func (n *node) stopped(p *point, admitting int) bool {
	rule := n.classifier.match(p, n.filters, admitting)
	return rule < admitting && n.rules[rule].action != permit
}

// replyPath returns the path on which replies need no judging. It turns the first packet into one.
func (n *node) replyPath(first *point, admitting int) conntrack.Path {
	if first.reverse(); n.stopsReplies && first.path().In != vector.Local && n.stopped(first, admitting) {
		return conntrack.Path{In: track.NoInterface, Out: track.NoInterface}
	}
	return first.path()
}
