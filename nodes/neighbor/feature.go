// Package neighbor finds the MACs of next hops, by ARP and IPv6 neighbour discovery, and answers
// for the router's own.
package neighbor

import (
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Neighbors",
		Settings: &Settings{static: map[name]vector.MAC{}},
		Build:    build,
		Exports:  []control.Export{{Name: "neighbor", Command: "show ip neighbors summary"}},
		Lasting:  []control.Lasting{lastingNeighbors()},
		Commands: []control.Command{{
			Syntax: "set ip neighbor <interface> <address> <mac> [static]",
			Help:   "Fix the MAC of an IPv4 or IPv6 neighbor. It is never asked for, and never ages.",
			Change: add,
		}, {
			Syntax: "set ip neighbor del <interface> <address> [<mac>] [static]",
			Help:   "Delete a static neighbor.",
			Change: remove,
		}, {
			Syntax: "show ip neighbors",
			Help:   "List static and learned neighbors, of both IP versions.",
			Run:    show,
		}, {
			Syntax: "show ip neighbors summary",
			Help:   "Count the neighbors, against the limits.",
			Run:    summarize,
		}, {
			Syntax: "clear ip neighbors",
			Help:   "Forget the learned neighbors.",
			Run:    forget,
		}},
	}
}

func build(b *control.Build) error {
	d := newDirectory(b)
	control.Share(b, d)
	b.Graph.Add(resolveSpec(d))
	b.Graph.Add(inputSpec(d, "arp-input", "Answers ARP requests for our addresses, and learns neighbors.", d.receiveARP))
	b.Graph.Hook(ethernet.Types, vector.TypeARP, dataplane.To("arp-input"))
	b.Graph.Add(inputSpec(d, "ip6-neighbor", "Answers solicitations for our addresses, and learns neighbors.", d.receiveDiscovery))
	for _, t := range []uint8{vector.ICMP6NeighborSolicit, vector.ICMP6NeighborAdvert} {
		b.Graph.Hook(ip.V6.Services(), ip.ICMPType(t), dataplane.To("ip6-neighbor"))
	}
	return nil
}

// eachLearned visits the entries of the cache that are in use, a few at a time.
func eachLearned(c *control.Call, use func(learned *cache, index int)) {
	const entriesPerVisit = 2048
	learned := Running(c.Running).learned
	for first := 0; first < capacity; first += entriesPerVisit {
		c.System.Engine.Visit(owner, func(*dataplane.Worker) {
			for index := first; index < first+entriesPerVisit; index++ {
				if learned.entries[index].state != free {
					use(learned, index)
				}
			}
		})
	}
}

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Interface string     `json:"interface"`
		Address   netip.Addr `json:"address"`
		MAC       string     `json:"mac"`
		State     string     `json:"state"`
	}
	var rows []row
	s := control.Read[*Settings](c.Config)
	for _, n := range s.sorted(c.Config) {
		rows = append(rows, row{iface.Name(c.Config, n.id), n.addr, s.static[n].String(), "static"})
	}
	fixed := map[name]bool{}
	for _, n := range Running(c.Running).host.Fixed {
		if _, overridden := s.static[name{n.Interface, n.Addr}]; !overridden {
			rows, fixed[name{n.Interface, n.Addr}] = append(rows, row{iface.Name(c.Config, n.Interface), n.Addr, n.MAC.String(), "permanent"}), true
		}
	}
	var entries []entry
	eachLearned(c, func(learned *cache, index int) {
		if Running(c.Running).current(index) {
			entries = append(entries, learned.entries[index])
		}
	})
	slices.SortFunc(entries, func(a, b entry) int { return a.addr.Compare(b.addr) })
	for _, e := range entries {
		if _, overridden := s.static[name{e.id, e.addr}]; overridden || fixed[name{e.id, e.addr}] {
			continue
		}
		rows = append(rows, row{Interface: iface.Name(c.Config, e.id), Address: e.addr, State: e.state.String()})
		if station(e.mac) {
			rows[len(rows)-1].MAC = e.mac.String()
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func summarize(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Static          int `json:"static" metric:"gauge" help:"Neighbors that are configured."`
		Entries         int `json:"entries" metric:"gauge" help:"Neighbors that have been learned or are being asked for."`
		Limit           int `json:"limit" metric:"gauge" help:"The most entries that there can be."`
		Unresolved      int `json:"unresolved" metric:"gauge" help:"Entries that have not answered."`
		UnresolvedLimit int `json:"unresolved_limit" metric:"gauge" help:"The most that can be unresolved at once."`
	}
	r := row{Static: len(control.Read[*Settings](c.Config).static), Limit: capacity, UnresolvedLimit: maxUnresolved}
	learned := Running(c.Running).learned
	c.System.Engine.Visit(owner, func(*dataplane.Worker) { r.Entries, r.Unresolved = len(learned.active), learned.unresolved })
	return command.Table(slices.Values([]row{r})), nil
}

func forget(c *control.Call, _ *command.Args) (command.Result, error) {
	eachLearned(c, (*cache).remove)
	return command.Done(), nil
}
