package firewall

import (
	"errors"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/police"
	"weft/nodes/sets"
	"weft/vector"
)

func addRule(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	r, err := parseRule(tx, a)
	if err != nil {
		return err
	}
	at := &s.draft.end
	if before := a.Text("rule"); before != "" {
		if at, err = s.draft.find(before); err != nil {
			return err
		}
	}
	switch {
	case len(s.draft.byName) == MaxRules:
		return fmt.Errorf("there can be at most %d rules", MaxRules)
	case s.draft.byName[r.name] != nil:
		return fmt.Errorf("there is already a rule %s", r.name)
	}
	if r.name == "" {
		r.name = s.draft.nameFor(r.action.String() + " " + r.conditions(tx.Config))
	}
	s.added++
	r.serial = s.added
	s.draft.insert(r, at)
	if t := r.traffic(); r.action == permit && s.defaults[t] == unchosen {
		s.defaults[t] = deny
	}
	return nil
}

func parseAction(a *command.Args) action {
	switch {
	case a.Has("permit"):
		return permit
	case a.Has("reject"):
		return reject
	}
	return deny
}

func parseRule(tx *control.Tx, a *command.Args) (r *rule, err error) {
	r = &rule{name: a.Text("name"), action: parseAction(a), proto: anyProto, stateless: a.Has("stateless"), synProxy: a.Has("synproxy"), log: a.Has("log"), position: tx.Position}
	if r.from, err = parseInterface(tx, a.Text("from")); err != nil {
		return nil, err
	}
	if r.to, err = parseInterface(tx, a.Text("to")); err != nil {
		return nil, err
	}
	if a.Has("local") {
		r.to = vector.Local
	}
	if word := a.Text("protocol"); word != "" {
		proto, err := ip.ParseProtocol(word)
		if err != nil {
			return nil, err
		}
		r.proto = int(proto)
	}
	if src := a.Get("src"); src != nil {
		r.src = src.Prefix
	}
	if dst := a.Get("dst"); dst != nil {
		r.dst = dst.Prefix
	}
	r.sport, r.dport = parsePorts(a.Get("sport")), parsePorts(a.Get("dport"))
	if rate := a.Get("flows-per-second"); rate != nil {
		if r.sourceRate, err = rate.Within(1, maxSourceRate); err != nil {
			return nil, err
		}
	}
	if r.policer = a.Text("policer"); r.policer != "" {
		if err := police.Check(tx.Config, r.policer); err != nil {
			return nil, err
		}
	}
	if err := r.parseSets(tx, a); err != nil {
		return nil, err
	}
	r.blocks = r.blockedSet(tx.Config) != ""
	return r, r.check()
}

func (r *rule) parseSets(tx *control.Tx, a *command.Args) error {
	for condition, key := range [...]string{setSrc: "src-set", setDst: "dst-set", setSrcPort: "sport-set", setDstPort: "dport-set"} {
		if r.sets[condition] = a.Text(key); r.sets[condition] == "" {
			continue
		}
		kind := sets.Addresses
		if condition >= setSrcPort {
			kind, *[...]*portRange{&r.sport, &r.dport}[condition-setSrcPort] = sets.Ports, portRange{true, 0, 65535}
		}
		if err := sets.Check(tx.Config, r.sets[condition], kind); err != nil {
			return err
		}
	}
	return nil
}

func parseInterface(tx *control.Tx, name string) (vector.Interface, error) {
	if name == "" {
		return anyInterface, nil
	}
	i, err := iface.Find(tx.Config, name)
	if err != nil {
		return 0, err
	}
	return i.ID, nil
}

func parsePorts(v *command.Value) portRange {
	if v == nil {
		return portRange{}
	}
	return portRange{true, uint16(v.Low), uint16(v.High)}
}

// check refuses a rule that no packet could match.
func (r *rule) check() error {
	proto := uint8(r.proto)
	switch {
	case r.src.IsValid() && r.dst.IsValid() && r.src.Addr().Is4() != r.dst.Addr().Is4():
		return errors.New("src and dst are of different IP versions")
	case (r.synProxy || r.sourceRate > 0) && (r.action != permit || r.stateless):
		return errors.New("synproxy and source-rate go only with a stateful permit")
	case r.policer != "" && r.action != permit:
		return errors.New("police goes only with permit")
	case r.synProxy && (r.proto != vector.ProtoTCP || r.to == vector.Local):
		return errors.New("synproxy needs `proto tcp`, and a server other than the router")
	case r.proto == anyProto:
	case (r.sport.given || r.dport.given) && !vector.HasPorts(proto):
		return fmt.Errorf("protocol %s has no ports", ip.ProtocolName(proto))
	case vector.IsExtension(proto) && (proto != vector.ProtoAH || !r.covers(ip.V4)):
		return fmt.Errorf("protocol %s is an IPv6 extension header; rules match what follows those", ip.ProtocolName(proto))
	case !r.covers(ip.V4) && !r.covers(ip.V6):
		return errors.New("icmp6 does not go with IPv4 addresses")
	}
	return nil
}

// covers reports whether the rule applies to an IP version.
func (r *rule) covers(v ip.Version) bool {
	return (!r.src.IsValid() || ip.VersionOf(r.src.Addr()) == v) && (!r.dst.IsValid() || ip.VersionOf(r.dst.Addr()) == v) &&
		(r.proto != vector.ProtoICMP6 || v == ip.V6)
}

func deleteRule(tx *control.Tx, a *command.Args) error {
	rules := control.Edit[*Settings](tx).draft
	at, err := rules.find(a.Text("rule"))
	if err == nil {
		rules.remove(at)
	}
	return err
}

func setDefault(tx *control.Tx, a *command.Args) error {
	t := forward
	if a.Has("local") {
		t = local
	}
	control.Edit[*Settings](tx).defaults[t] = parseAction(a)
	return nil
}
