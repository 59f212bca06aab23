package lcp

import (
	"cmp"
	"errors"

	"weft/dataplane/control"
	"weft/nodes/lcp/kernel"
	"weft/nodes/tap"
)

// For the MAC and the MTU, the side that last made a change has its way. So Linux asks for something
// wherever its tap is no longer as we left it.

// agree returns what Linux asks of the link, and arranges to tell Linux the rest.
func (p *pair) agree(b *control.Build, before *pair, linux kernel.Link) (asked linkState) {
	link, n := p.link, news{succeeding: control.Shared[control.Succession](b.Running) != nil}
	p.own, p.configuredMTU = linkState{mac: link.MAC, down: !link.Up || link.Monitor}, link.Interface.MTU
	switch n.first = before == nil || before.tap != p.tap; {
	case !n.first:
		p.own.mtu, p.carrier = before.own.mtu, before.carrier
		n.mac, n.mtu = p.own.mac != before.own.mac, p.configuredMTU != before.configuredMTU
	case p.tap.Fresh:
		n.fresh, n.mac, n.mtu = true, true, true
	default: // what is configured overrules what an earlier daemon left
		n.mac, n.mtu = link.Interface.MAC == link.MAC, p.configuredMTU != 0
	}
	n.mtu = n.mtu || linux.MTU > min(link.Info.MaxMTU, tap.MaxMTU)
	if !n.mac && linux.MAC != p.own.mac {
		asked.mac = linux.MAC
	}
	if !n.mtu && linux.MTU != p.own.mtu {
		asked.mtu = linux.MTU
	}
	asked.down = !n.fresh && linux.Name != "" && !linux.Up
	b.OnCommit(func() {
		if err := p.tell(n); err != nil {
			b.Log.Error("cannot update a paired tap", "device", p.host, "cause", err)
		}
	})
	return asked
}

// news is what a tap is to be told.
type news struct {
	mac, mtu     bool
	first, fresh bool // this daemon has not had it before; no daemon has
	succeeding   bool
}

// tell runs at the end of a build, since only routing settles a tunnel's carrier and MTU.
func (p *pair) tell(n news) error {
	info, errs := p.link.Info, []error{p.tap.SetLasting(true)}
	if n.mac {
		errs = append(errs, p.tap.SetMAC(p.own.mac))
	}
	mtu := min(cmp.Or(p.configuredMTU, info.MTU), info.MaxMTU, tap.MaxMTU)
	if n.mtu || !n.first && mtu != p.own.mtu {
		errs = append(errs, p.tap.SetMTU(mtu))
	}
	if p.own.mtu = mtu; n.first {
		errs = append(errs, p.tap.SetNeighborless(info.PointToPoint))
	}
	if n.fresh { // Linux calls the state unknown until the carrier has changed
		errs = append(errs, p.tap.SetCarrier(false))
	}
	// Until the daemon that is being replaced has ended, the carrier is that one's to give.
	if carrier := info.Carrier && !p.own.down; (n.fresh || !n.succeeding) && (p.carrier == nil || *p.carrier != carrier) {
		p.carrier, errs = &carrier, append(errs, p.tap.SetCarrier(carrier))
	}
	if n.fresh {
		errs = append(errs, p.tap.SetUp())
	}
	return errors.Join(errs...)
}
