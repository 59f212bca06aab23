package afxdp

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"

	"weft/bpf"
	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Sharing returns the feature that leaves some of a device's traffic to Linux. It must be listed after that of addresses.
func Sharing() control.Feature {
	return control.Feature{
		Name:     "Sharing a device with Linux",
		Settings: &rules{of: map[vector.Interface][]rule{}},
		Build:    share,
		Commands: []control.Command{{
			Syntax: "share (add | del) <interface> (host | vlan <vlan:number> | ethertype <ethertype:word> | mac <mac> | " +
				"[dst <prefix>] [proto <protocol:name>] [dport <ports>])",
			Help:   "Leave traffic of an AF_XDP interface to Linux, beside that for its addresses. The firewall does not see it.",
			Change: changeRule,
		}, {
			Syntax: "show share",
			Help:   "List what each AF_XDP interface leaves to Linux, and why.",
			Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
				return command.Table(slices.Values(*control.Shared[[]shareRow](c.Running))), nil
			},
		}},
	}
}

type shareRow struct {
	Interface string `json:"interface"`
	Traffic   string `json:"traffic"`
	Reason    string `json:"reason"`
}

func share(b *control.Build) error {
	rows := &[]shareRow{}
	control.Share(b, rows)
	var linux *survey
	for _, link := range iface.Running(b.Running).All {
		d, ok := link.Device.(*device)
		if !ok {
			continue
		}
		var err error
		if linux == nil {
			linux, err = takeSurvey()
		}
		if err == nil {
			err = d.share(b, link, linux.useOf(d.host), rows)
		}
		if err != nil && b.Config != b.Previous.Config {
			return fmt.Errorf("interface %s: %w", link.Name, err)
		} else if err != nil { // one device must not keep the others from following Linux
			d.retry(b, err)
		}
	}
	return nil
}

func (d *device) retry(b *control.Build, err error) {
	b.Log.Error("cannot change what is left to Linux", "device", d.host.name, "cause", err)
	control.Shared[watcher](b.Running).retrySoon()
}

// share prepares the program that the device is to have once the build is committed.
func (d *device) share(b *control.Build, link *iface.Link, u *use, rows *[]shareRow) (err error) {
	chosen := control.Read[*rules](b.Config).of[link.ID]
	u.uppers = slices.DeleteFunc(u.uppers, func(r bpf.Rule) bool { return r.MAC == link.MAC })
	if err := d.divideVLANs(b, link, u, chosen); err != nil {
		return err
	}
	policy, leased := u.policy(d.host, chosen), d.leased || u.leased
	if leased && !d.paired { // a lease that has run out must be able to come back
		policy.Lessee = d.host.mac
	}
	contested, err := d.divide(b, link, u, &policy)
	if err != nil {
		return err
	}
	if policy.Leaves() && d.overhearer.Load() == nil {
		o, err := bpf.Overhear(d.index, d.jumbo)
		if err != nil {
			return err
		}
		d.overhearer.Store(o)
	}
	next := d.loaded
	if !reflect.DeepEqual(policy, d.policy) {
		if next, err = d.loaded.With(&policy); err != nil {
			return err
		}
		b.OnAbort(next.Close)
	}
	*rows = append(*rows, describe(link.Name, &policy, len(u.uppers), chosen)...)
	b.OnCommit(func() {
		if next != d.loaded {
			d.loaded.Close()
		}
		d.loaded, d.policy, d.leased, d.contested = next, policy, leased, contested
		if err := d.renew(); err != nil {
			d.retry(b, err)
		}
		if o := d.overhearer.Load(); o != nil {
			o.Calm()
		}
	})
	return nil
}

// renew puts the loaded program on the device.
func (d *device) renew() error {
	if d.lent || d.program == d.loaded.ID {
		return nil
	}
	return d.install(d.loaded)
}

// divide keeps weft's addresses from Linux. One that both have on the link is refused if the
// configuration brings that about, and otherwise stays with whichever had it first.
func (d *device) divide(b *control.Build, link *iface.Link, u *use, p *bpf.Policy) (contested []netip.Addr, err error) {
	router := ip.Running(b.Running)
	for addr := range p.Addresses {
		if !has(router, link.ID, addr) {
			continue
		} else if !slices.Contains(u.addresses, addr) { // as on the tap of a paired interface, which the firewall guards
			delete(p.Addresses, addr)
			continue
		}
		known := *iface.Running(b.Previous).ByID.At(link.ID) != nil && has(ip.Running(b.Previous), link.ID, addr)
		if !known && b.Config != b.Previous.Config {
			return nil, fmt.Errorf("Linux has %v on %s, and would be cut off if weft had it too; "+ //nolint:staticcheck // a name
				"give weft another address, or take this one from Linux", addr, d.host.name)
		}
		keeper := "Linux"
		if d.policy.Addresses[addr] != bpf.Linux {
			keeper = "weft"
			delete(p.Addresses, addr)
		}
		if contested = append(contested, addr); !slices.Contains(d.contested, addr) {
			b.Log.Warn("Linux and weft have the same address", "device", d.host.name, "address", addr, "keeper", keeper)
		}
	}
	for _, own := range router.Addresses(link.ID) {
		if addr := own.Addr(); p.Leaves() && addr.Is4() && p.Addresses[addr] == 0 {
			p.Addresses[addr] = bpf.Weft
		}
	}
	return contested, nil
}

// has reports whether weft takes the packets for an address. Both make the same link-local address
// from the MAC; that one is Linux's, and weft overhears the answers that it needs.
func has(router *ip.Router, in vector.Interface, addr netip.Addr) bool {
	if own := router.Addresses(in); addr.Is6() && addr.IsLinkLocalUnicast() {
		return router.Owns(in, addr) && addr != own[len(own)-1].Addr()
	}
	kind := router.Route(router.VRF(in), addr).Kind
	return router.Owns(in, addr) || kind == ip.Local || kind == ip.Claimed
}

func describe(name string, p *bpf.Policy, uppers int, chosen []rule) (rows []shareRow) {
	for _, addr := range slices.SortedFunc(maps.Keys(p.Addresses), netip.Addr.Compare) {
		if p.Addresses[addr] == bpf.Linux {
			rows = append(rows, shareRow{name, "dst " + addr.String(), "Linux has the address"})
		}
	}
	if p.Station {
		rows = append(rows, shareRow{name, "ARP, broadcast, multicast", "Linux is on the link; weft gets a copy"})
	}
	if p.Lessee != (vector.MAC{}) {
		rows = append(rows, shareRow{name, "DHCP for " + p.Lessee.String(), "Linux may lease an address"})
	}
	for _, r := range p.Rules[:uppers] {
		rows = append(rows, shareRow{name, rule{Rule: r}.String(), "Linux has a device on top"})
	}
	for _, r := range chosen {
		rows = append(rows, shareRow{name, r.String(), "share add"})
	}
	return rows
}
