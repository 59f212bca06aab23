package lcp

import (
	"errors"

	"weft/dataplane/control"
	"weft/nodes/lcp/kernel"
	"weft/nodes/tap"
)

// agree returns what Linux asks of the link, and arranges to tell Linux the rest. For the MAC and the
// MTU, the side that last made a change has its way.
func (p *pair) agree(b *control.Build, before *pair, devices map[int]kernel.Link) (asked linkState) {
	if p.tap == nil {
		return linkState{down: true}
	}
	link, linux := p.link, devices[p.tap.Index]
	first, succeeding := before == nil || before.tap != p.tap, control.Shared[control.Succession](b.Running) != nil
	fresh := first && p.tap.Fresh
	p.own = linkState{mtu: min(link.MTU, tap.MaxMTU), mac: link.MAC}
	tellMAC, tellMTU := fresh, fresh
	switch {
	case !first:
		tellMAC, tellMTU, p.carrier = p.own.mac != before.own.mac, p.own.mtu != before.own.mtu, before.carrier
	case !fresh: // what is configured overrules what an earlier daemon left
		tellMAC, tellMTU = link.Interface.MAC == link.MAC, link.Interface.MTU != 0
	}
	tellMTU = tellMTU || linux.MTU > min(link.Info.MaxMTU, tap.MaxMTU)
	if !tellMAC && linux.MAC != p.own.mac {
		asked.mac = linux.MAC
	}
	if !tellMTU && linux.MTU != p.own.mtu {
		asked.mtu = linux.MTU
	}
	asked.down = !fresh && linux.Name != "" && !linux.Up

	carrier := link.Usable()
	b.OnCommit(func() {
		err := p.tap.SetLasting(true)
		if tellMAC {
			err = errors.Join(err, p.tap.SetMAC(p.own.mac))
		}
		if tellMTU {
			err = errors.Join(err, p.tap.SetMTU(p.own.mtu))
		}
		if fresh { // Linux calls the state unknown until the carrier has changed
			err = errors.Join(err, p.tap.SetCarrier(false))
		}
		// Until the daemon that is being replaced has ended, the carrier is that one's to give.
		if (fresh || !succeeding) && (p.carrier == nil || *p.carrier != carrier) {
			p.carrier, err = &carrier, errors.Join(err, p.tap.SetCarrier(carrier))
		}
		if first {
			err = errors.Join(err, p.tap.SetNeighborless(link.Info.PointToPoint))
		}
		if fresh {
			err = errors.Join(err, p.tap.SetUp())
		}
		if err != nil {
			b.Log.Error("cannot update a paired tap", "device", p.host, "cause", err)
		}
	})
	return asked
}
