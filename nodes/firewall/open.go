package firewall

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/synproxy"
	"weft/nodes/track"
	"weft/vector"
)

// admit judges a packet that could start a flow, and starts it.
func (n *node) admit(b *dataplane.Batch, r dataplane.Row) {
	rule := n.decide(b, r)
	switch {
	case rule == noMatch || !n.makesFlow(rule, pathOf(b, r), b.Flags[r]&vector.Translated != 0):
	case !n.rules[rule].synProxy:
		n.open(b, r, rule)
	case b.TCP(r).Flags()&vector.SYN == 0: // not even pickup lets it round the proxy
		b.Next[r] = invalid
	default:
		n.changed, b.Next[r] = n.changed || n.tracker.Flow[r] != 0, challenge
		n.tracker.EndFinished(r)
	}
}

// makesFlow reports whether a rule that permits a packet starts a flow. Even a
// stateless one does through a NAT, where nothing could come back without.
func (n *node) makesFlow(rule int, path conntrack.Path, translated bool) bool {
	return !n.rules[rule].stateless || translated || n.boundary.Crosses(path)
}

// openProven reports whether row r answers a SYN proxy's challenge. If so it becomes the SYN that
// it stands for, and starts its flow.
func (n *node) openProven(b *dataplane.Batch, r dataplane.Row) bool {
	if b.Proto[r] != vector.ProtoTCP || n.tracker.Role[r] != conntrack.Member {
		return false
	}
	greeting, cookie, ok := n.cookies.Check(b, r)
	if !ok {
		return false
	}
	asSYN := n.sweep.points[r]
	asSYN[wordKind] &^= caseStray
	rule := n.classifier.match(&asSYN, n.filters, noMatch)
	if !n.rules[rule].synProxy {
		return false
	}
	b.Arg[r] = ruleNote(rule)
	synproxy.BecomeSYN(b, r, greeting)
	if id := n.open(b, r, rule); id != 0 {
		n.tracker.Table.Splice(id, cookie)
	}
	return true
}

// open starts the flow of row r, or drops the row.
func (n *node) open(b *dataplane.Batch, r dataplane.Row, rule int) conntrack.ID {
	if admitting := n.rules[rule]; admitting.sourceRate > 0 && !n.sources.allow(&n.sweep.points[r], b.VRF[r], admitting, b.Time[r]) {
		b.Next[r] = overRate
		n.reporter.Refused(b, r, track.OverRate, admitting.name)
		return 0
	}
	n.changed = true
	id, why := n.tracker.Open(b, r)
	switch path := pathOf(b, r); {
	case id != 0:
		f := n.tracker.Table.Flow(id)
		f.Generation, f.Paths = n.tracker.Generation, [2]conntrack.Path{path, n.replyPath(&n.sweep.points[r], rule)}
		n.tracker.Started(id, track.Permitted, n.rules[rule].name)
		return id
	case n.boundary.Leaves(path):
		ip.Refuse(b, r, rejected+ip.Side(b, r), why, 0)
	case n.tracker.Table.Len() < n.tracker.Table.Limit():
		b.Next[r] = unmapped
	default:
		b.Next[r] = noRoom
	}
	verdict := track.NoTranslation
	if n.tracker.Table.Len() == n.tracker.Table.Limit() {
		verdict = track.NoRoom
	}
	n.reporter.Refused(b, r, verdict, n.rules[rule].name)
	return 0
}

// openOwn starts a flow of the router's, if there is room.
func (n *node) openOwn(b *dataplane.Batch, r dataplane.Row) {
	n.changed = true
	if id, _ := n.tracker.Open(b, r); id != 0 {
		f := n.tracker.Table.Flow(id)
		f.Generation, f.Paths = n.tracker.Generation, [2]conntrack.Path{pathOf(b, r), pathOf(b, r).Mirror()}
		n.tracker.Started(id, track.Permitted, "")
	}
}
