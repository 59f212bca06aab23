package lcp

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/neighbor"
	"weft/vector"
)

// picture is what Linux has on the pairs, routes aside.
type picture struct {
	links     map[vector.Interface]linkState
	addresses []address
	neighbors []neighbor.Fixed
	locals    []netip.Addr // of Linux's own loopback
}

type linkState struct {
	down bool
	mtu  int
	mac  vector.MAC
}

type address struct {
	on     vector.Interface
	prefix netip.Prefix
	mac    vector.MAC // of the macvlan that has it, if the tap itself does not
}

func (p *picture) clone() picture {
	links := map[vector.Interface]linkState{}
	maps.Copy(links, p.links)
	return picture{links, slices.Clone(p.addresses), slices.Clone(p.neighbors), slices.Clone(p.locals)}
}

func (p *picture) empty() bool {
	return len(p.links)+len(p.addresses)+len(p.neighbors)+len(p.locals) == 0
}

func (p *picture) forget(i vector.Interface) {
	delete(p.links, i)
	p.addresses = slices.DeleteFunc(p.addresses, func(a address) bool { return a.on == i })
	p.neighbors = slices.DeleteFunc(p.neighbors, func(n neighbor.Fixed) bool { return n.Interface == i })
}

// write prints the commands that [record] reads.
func (p *picture) write(c *control.Config, w io.Writer) {
	option := func(given bool, text string) string {
		if given {
			return text
		}
		return ""
	}
	mac := func(m vector.MAC) string { return option(m != vector.MAC{}, " mac "+m.String()) }
	for _, i := range iface.All(c) {
		if l, known := p.links[i.ID]; known {
			fmt.Fprintln(w, "lcp learned link", i.Name+option(l.down, " down")+option(l.mtu != 0, fmt.Sprint(" mtu ", l.mtu))+mac(l.mac))
		}
	}
	for _, a := range p.addresses {
		fmt.Fprintln(w, "lcp learned address", iface.Name(c, a.on), a.prefix.String()+mac(a.mac))
	}
	for _, n := range p.neighbors {
		fmt.Fprintln(w, "lcp learned neighbor", iface.Name(c, n.Interface), n.Addr, n.MAC)
	}
	for _, addr := range p.locals {
		fmt.Fprintln(w, "lcp learned local", addr)
	}
}

func record(tx *control.Tx, a *command.Args) (err error) {
	s, mac := control.Edit[*Settings](tx), vector.MAC{}
	p := &s.recorded
	s.recordedAt = tx.Position
	if a.Has("local") {
		p.locals = append(p.locals, a.Get("address").Addr())
		return unicast(a.Get("address"))
	}
	i, err := findPaired(tx.Config, a)
	if err == nil && a.Get("mac") != nil {
		mac, err = iface.UnicastMAC(a.Get("mac"))
	}
	switch {
	case err != nil:
		return err
	case a.Has("link"):
		state := linkState{down: a.Has("down"), mac: mac}
		if mtu := a.Get("mtu"); mtu != nil {
			state.mtu, err = mtu.Within(iface.MinMTU, iface.MaxMTU)
		}
		p.links[i.ID] = state
		return err
	case a.Has("neighbor"):
		p.neighbors = append(p.neighbors, neighbor.Fixed{Interface: i.ID, Addr: a.Get("address").Addr(), MAC: mac})
		return unicast(a.Get("address"))
	}
	p.addresses = append(p.addresses, address{i.ID, a.Get("address/length").Prefix, mac})
	return unicast(a.Get("address/length"))
}

func unicast(v *command.Value) error {
	if !ip.Unicast(v.Addr()) {
		return fmt.Errorf("%v is not a unicast address", v.Addr())
	}
	return nil
}
