package tunnel

import (
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// Feature returns the feature. It comes after the NAT, and the kinds of tunnel come after it.
func Feature() control.Feature {
	return control.Feature{Name: "Tunnels", Last: true, Build: build, Commands: []control.Command{{
		Syntax: "show tunnels",
		Help:   "List the tunnels, with the interfaces that their packets leave by, and the MTUs of their paths.",
		Run:    func(c *control.Call, _ *command.Args) (command.Result, error) { return Show(c, ""), nil },
	}, {
		Syntax: "clear tunnel path-mtu",
		Help:   "Forget the MTUs that tunnels have learned from ICMP errors.",
		Run:    forget,
	}}}
}

func build(b *control.Build) error {
	s := newSet(b)
	if s == nil {
		return nil
	}
	control.Share(b, s)
	join := func(chain dataplane.Chain, rank dataplane.Rank, spec dataplane.Spec) {
		b.Graph.Add(spec)
		b.Graph.Join(chain, rank, spec.Name)
	}
	for _, v := range ip.Versions() {
		join(v.Forwarded(), ip.RankEnforcePathMTU, s.enforcerSpec(v, ip.RankEnforcePathMTU))
		if slices.ContainsFunc(s.all, func(t *Tunnel) bool { return t.version == v }) {
			join(v.Received(), ip.RankLearnPathMTU, s.learnerSpec(v, ip.RankLearnPathMTU))
		}
	}
	return nil
}

type row struct {
	Name     string     `json:"name"`
	Type     string     `json:"type"`
	Src      netip.Addr `json:"src"`
	Dst      netip.Addr `json:"dst"`
	ID       string     `json:"id"`
	Table    vector.VRF `json:"table"`
	Underlay string     `json:"underlay"`
	MTU      int        `json:"mtu"`
	PathMTU  uint32     `json:"path_mtu"`
	Problem  string     `json:"problem"`
}

// Show lists the tunnels of a kind, or all.
func Show(c *control.Call, kind string) command.Result {
	var rows []row
	if s := control.Shared[set](c.Running); s != nil {
		var now int64
		c.System.Engine.Visit(0, func(w *dataplane.Worker) { now = w.Now() })
		for _, t := range s.all {
			if kind == "" || kind == t.Protocol.Kind() {
				rows = append(rows, t.row(now))
			}
		}
	}
	return command.Table(slices.Values(rows))
}

func (t *Tunnel) row(now int64) row {
	r := row{
		Name: t.Link.Name, Type: t.Protocol.Kind(), Src: t.ends.Src, Dst: t.ends.Dst, ID: t.Format.Label, Table: t.vrf,
		MTU: t.Link.MTU, PathMTU: t.pathMTU(now), Problem: t.Link.Info.Problem,
	}
	for i, link := range t.underlay {
		if i > 0 {
			r.Underlay += ","
		}
		r.Underlay += link.Name
	}
	if t.leaks {
		r.Problem = "src is inside the NAT, and dst is outside"
	}
	return r
}

func forget(c *control.Call, _ *command.Args) (command.Result, error) {
	if s := control.Shared[set](c.Running); s != nil {
		for _, p := range s.paths {
			p.learned.Store(longest)
		}
	}
	return command.Done(), nil
}
