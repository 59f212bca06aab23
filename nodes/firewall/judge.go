package firewall

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
)

// decide acts on the rule that row r has been matched with. It returns that if it permits, or noMatch.
func (n *node) decide(b *dataplane.Batch, r dataplane.Row) int {
	rule := int(n.sweep.matched[r])
	if n.implied(rule) {
		rule = n.byDefault(b, r, rule)
	}
	switch {
	case b.Flags[r]&vector.NoTransport != 0: // not even its protocol is known
		b.Next[r] = damaged
		return noMatch
	case rule == noMatch:
		b.Next[r] = invalid
		return noMatch
	}
	o := &n.outcomes[rule]
	o.packets++
	o.bytes += uint64(b.IPLength(r))
	if b.Arg[r] = ruleNote(rule); o.log {
		n.log(b, r, n.rules[rule], o.hit)
	}
	switch {
	case o.action == permit:
		return rule
	case o.action == reject:
		ip.Refuse(b, r, rejected+ip.Side(b, r), ip.Prohibited, uint32(rule)+1)
	case n.implied(rule) && n.sweep.points[r].stray() && !n.rules[rule].stateless:
		b.Next[r] = invalid
	default:
		b.Next[r] = denied
	}
	if n.reporter.Wants(track.FlowStart) && n.attempts(b, r) {
		n.reporter.Refused(b, r, [...]track.Verdict{deny: track.Denied, reject: track.Rejected}[o.action], n.rules[rule].name)
	}
	return noMatch
}

// attempts reports whether row r would start a flow.
func (n *node) attempts(b *dataplane.Batch, r dataplane.Row) bool {
	if n.tracker == nil {
		return conntrack.MayOpen(&b.Vector, r)
	}
	return n.tracker.Standing[r] == track.Opening
}

// byDefault returns what decides a row that none of the user's rules matches. Through a NAT, a
// default that permits lets neither strays pass, nor anything new come in.
func (n *node) byDefault(b *dataplane.Batch, r dataplane.Row, rule int) int {
	p := &n.sweep.points[r]
	if n.boundary == nil || rule == noMatch || n.rules[rule].action != permit {
		return rule
	} else if p.stray() && (n.boundary.Crosses(p.path()) || b.Flags[r]&vector.Translated != 0) {
		return noMatch
	} else if outside, redirected := b.Redirected(r); n.guarded(p, outside, redirected, isEcho(b, r)) {
		return n.guard()
	}
	return rule
}

// guarded reports whether a first packet comes in through a NAT, and needs a rule for it.
func (n *node) guarded(p *point, outside vector.Endpoint, redirected, echo bool) bool {
	path := p.path()
	switch {
	case !n.boundary.Enters(path):
		return false
	case path.Out == vector.Local:
		return !echo
	}
	return n.selective || !redirected || !n.tracker.Translator.Static(outside, uint8(p[wordKind]))
}

func isEcho(b *dataplane.Batch, r dataplane.Row) bool {
	six := b.Flags[r] & vector.Six
	return b.Proto[r] == vector.ICMPProto(six) && b.ICMP(r).Type() == [...]uint8{vector.ICMPEcho, vector.ICMP6Echo}[six]
}

// ruleNote records a rule in the Arg column, where [ip.Refuse] keeps its detail.
func ruleNote(rule int) uint32 { return uint32(rule+1) << 8 }

func (p *policy) describe(packet *vector.Packet) string {
	if rule := int(packet.Arg >> 8); rule > 0 {
		return "rule " + p.rules[rule-1].name
	}
	return ""
}
