package lcp

import (
	"cmp"
	"net/netip"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/lcp/kernel"
	"weft/nodes/nat"
	"weft/nodes/neighbor"
	"weft/vector"
)

// learn shares what Linux has with the features that act on it.
func learn(b *control.Build) error {
	s, previous := control.Read[*Settings](b.Config), previousPairing(b)
	if len(s.pairs) == 0 {
		if previous.mirror != nil {
			b.OnCommit(previous.mirror.Close)
		}
		return nil
	}
	p, err := s.open(b)
	if err != nil {
		return err
	}
	host := &nat.Host{Paired: map[vector.Interface]bool{}}
	for id := range p.pairs {
		host.Paired[id] = true
	}
	// Linux would answer at a tap's addresses on any device that it got back, with no firewall before it.
	for _, link := range iface.Running(b.Running).All {
		link.Guard()
	}
	var edit *ip.Learning
	if p.mirror == nil {
		edit = (*ip.Learned)(nil).Edit()
	} else {
		host.Listeners = nat.KernelListeners
		b.OnAbort(p.mirror.Look(func(state *kernel.State, changes kernel.Changes) {
			p.reach = newReach(b, p, state)
			p.copyFrom(state)
			edit = p.learnRoutes(state, changes, previous, control.Shared[ip.Learned](b.Previous))
		}))
	}
	control.Share(b, cmp.Or(control.Live[ip.Learned](b), p.withAddresses(edit)))
	p.owners.index(b.Config, &p.picture)
	control.Share(b, host)
	control.Share(b, &neighbor.Host{
		Way:   dataplane.To(outputNode),
		Fixed: p.neighbors,
		On:    func(i vector.Interface) bool { return *p.byID.At(i) != nil },
		Answers: func(i vector.Interface, addr netip.Addr) bool {
			owner := p.owners.find(i, addr)
			return owner != nil && owner.on == i
		},
	})
	return nil
}

// copyFrom fills in the picture.
func (p *pairing) copyFrom(state *kernel.State) {
	for _, a := range state.Addresses {
		addr, device := a.Prefix.Addr(), state.Links[a.Link]
		p.owners.sources = append(p.owners.sources, addr)
		switch way := p.reach.ways[a.Link]; {
		case !ip.Unicast(addr):
		case device.Loopback && !addr.IsLinkLocalUnicast():
			p.locals = append(p.locals, addr)
		case way.id != vector.Local && device.MacvlanOn == 0:
			p.addresses = append(p.addresses, address{on: way.id, prefix: a.Prefix})
		case way.id != vector.Local && device.Up:
			p.addresses = append(p.addresses, address{way.id, a.Prefix, device.MAC})
		}
	}
	for n, mac := range state.Neighbors {
		if way := p.reach.ways[n.Link]; way.id != vector.Local && ip.Unicast(n.Addr) {
			p.neighbors = append(p.neighbors, neighbor.Fixed{Interface: way.id, Addr: n.Addr, MAC: mac})
		}
	}
	slices.SortFunc(p.neighbors, func(a, b neighbor.Fixed) int {
		return cmp.Or(cmp.Compare(a.Interface, b.Interface), a.Addr.Compare(b.Addr))
	})
}

func (p *pairing) withAddresses(edit *ip.Learning) *ip.Learned {
	prefixes := map[vector.Interface][]netip.Prefix{}
	for _, a := range p.addresses {
		if prefixes[a.on] = append(prefixes[a.on], a.prefix); a.mac != (vector.MAC{}) {
			p.pairs[a.on].link.OpenFilter()
		}
	}
	for id := range p.pairs {
		edit.SetAddresses(id, prefixes[id])
	}
	for _, addr := range p.locals {
		edit.SetRoute(0, single(addr), ip.Path{Hop: ip.Hop{Kind: ip.Local}})
	}
	return edit.Seal()
}

func single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// routed reports whether the link's frames are the router's to look at.
func routed(link *iface.Link) bool { return link.Up && !link.Monitor && link.Switch == 0 }
