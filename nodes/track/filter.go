package track

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// filterSyntax is the options that pick flows. Directions are those of the first packet.
const filterSyntax = "[from <from:interface>] [to <to:interface>] [proto <protocol:name>] " +
	"[src <src:prefix>] [dst <dst:prefix>] [host <host:prefix>] [sport <sport:ports>] [dport <dport:ports>] [port <port:ports>] " +
	"[state <state:name>] [table <table:number>] [nat]"

// filter is conditions that must all hold.
type filter []func(*conntrack.Record) bool

func (f filter) matches(r *conntrack.Record) bool {
	for _, holds := range f {
		if !holds(r) {
			return false
		}
	}
	return true
}

func stateNames() (names []string) {
	for state := range conntrack.States {
		if !slices.Contains(names, state.String()) {
			names = append(names, state.String())
		}
	}
	return names
}

func parseFilter(c *control.Config, a *command.Args) (f filter, err error) {
	for i, key := range [...]string{"from", "to"} {
		if a.Get(key) == nil {
			continue
		}
		id := vector.Local
		if name := a.Text(key); !strings.EqualFold(name, "local") {
			found, err := iface.Find(c, name)
			if err != nil {
				return nil, err
			}
			id = found.ID
		}
		f = append(f, func(r *conntrack.Record) bool { return [...]vector.Interface{r.Path.In, r.Path.Out}[i] == id })
	}
	if word := a.Text("protocol"); word != "" {
		proto, err := ip.ParseProtocol(word)
		if err != nil {
			return nil, err
		}
		f = append(f, func(r *conntrack.Record) bool {
			return r.Proto == proto || proto == vector.ProtoICMP && r.Proto == vector.ProtoICMP6
		})
	}
	if state := strings.ToLower(a.Text("state")); state != "" {
		if !slices.Contains(stateNames(), state) {
			return nil, fmt.Errorf("unknown state %q; it is one of %s", state, strings.Join(stateNames(), ", "))
		}
		f = append(f, func(r *conntrack.Record) bool { return r.State.String() == state })
	}
	if table := a.Get("table"); table != nil {
		vrf, err := ip.ParseTable(c, table)
		if err != nil {
			return nil, err
		}
		f = append(f, func(r *conntrack.Record) bool { return r.VRFs[0] == vrf || r.VRFs[1] == vrf })
	}
	if a.Has("nat") {
		f = append(f, func(r *conntrack.Record) bool { return r.Outside != 0 })
	}
	f = f.withEnds(a, [...]string{"src", "dst", "host"}, func(v *command.Value, end netip.AddrPort) bool { return v.Prefix.Contains(end.Addr()) })
	return f.withEnds(a, [...]string{"sport", "dport", "port"}, func(v *command.Value, end netip.AddrPort) bool {
		return v.Low <= uint32(end.Port()) && uint32(end.Port()) <= v.High
	}), nil
}

// withEnds adds conditions on the source, on the destination, and on any end, an outside one too.
func (f filter) withEnds(a *command.Args, names [3]string, holds func(*command.Value, netip.AddrPort) bool) filter {
	if v := a.Get(names[0]); v != nil {
		f = append(f, func(r *conntrack.Record) bool { return holds(v, r.Src) })
	}
	if v := a.Get(names[1]); v != nil {
		f = append(f, func(r *conntrack.Record) bool { return holds(v, r.Dst) })
	}
	if v := a.Get(names[2]); v != nil {
		f = append(f, func(r *conntrack.Record) bool {
			return holds(v, r.Src) || holds(v, r.Dst) || r.Outside != 0 && holds(v, r.Outside.AddrPort())
		})
	}
	return f
}
