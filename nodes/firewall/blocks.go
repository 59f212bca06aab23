package firewall

import (
	"fmt"
	"net/netip"

	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/vector"
)

// A block is a rule that stops the members of a timed set. It says nothing of other traffic, so it
// needs no default. Nobody is there when a member comes, so nobody would notice that it does not work.

// blockedSet returns the timed set whose members a rule stops, or "".
func (r *rule) blockedSet(c *control.Config) string {
	for _, name := range r.sets {
		if r.action != permit && name != "" && sets.IsTimed(c, name) {
			return name
		}
	}
	return ""
}

// checkBlocks refuses a block that comes after a permit of any of the same packets.
func (s *Settings) checkBlocks(c *control.Config) error {
	for i, block := range s.rules {
		set := block.blockedSet(c)
		if set == "" {
			continue
		}
		for _, r := range s.rules[:i] {
			switch {
			case r.action != permit || !r.overlaps(block):
			case r.serial > block.serial:
				return r.position.Wrap(fmt.Errorf("this would permit members of set %s before rule %s blocks them; put it after that, "+
					"and spare hosts with `firewall set timed %[1]s except SET`", set, block.name))
			default:
				return block.position.Wrap(fmt.Errorf("members of set %s would not be blocked, since an earlier rule permits them; "+
					"write `firewall add %v %s before %s`", set, block.action, block.conditions(c), r.name))
			}
		}
	}
	return nil
}

// overlaps reports whether a packet could match both rules, whatever their sets hold.
func (r *rule) overlaps(other *rule) bool {
	interfaces := func(a, b vector.Interface) bool { return a == b || a == anyInterface || b == anyInterface }
	prefixes := func(a, b netip.Prefix) bool { return !a.IsValid() || !b.IsValid() || a.Overlaps(b) }
	ports := func(a, b portRange) bool { return !a.given || !b.given || a.low <= b.high && b.low <= a.high }
	icmp := func(proto int) bool { return proto == vector.ProtoICMP || proto == vector.ProtoICMP6 }
	return r.traffic() == other.traffic() && interfaces(r.from, other.from) && interfaces(r.to, other.to) &&
		(r.proto == other.proto || r.proto == anyProto || other.proto == anyProto || icmp(r.proto) && icmp(other.proto)) &&
		(r.covers(ip.V4) && other.covers(ip.V4) || r.covers(ip.V6) && other.covers(ip.V6)) &&
		prefixes(r.src, other.src) && prefixes(r.dst, other.dst) && ports(r.sport, other.sport) && ports(r.dport, other.dport)
}
