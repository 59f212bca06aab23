package lcp

import (
	"cmp"
	"errors"
	"fmt"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/lcp/kernel"
	"weft/nodes/tap"
	"weft/vector"
)

// pairing is one build's pairs, and what it has learned. A build that has no pair has none.
type pairing struct {
	picture
	pairs  map[vector.Interface]*pair
	byID   vector.PerInterface[*pair]
	mirror *kernel.Mirror // nil in a replay
	// devices is Linux's, as they were when the links were opened.
	devices map[int]kernel.Link
	reach   reach
	owners  owners
}

// pair is a link with its tap.
type pair struct {
	setting
	link *iface.Link
	tap  *tap.Device // nil in a replay, or while it cannot be made again
	// own is what the link would be like without Linux, as of the last time that the tap was told.
	own           linkState
	configuredMTU int
	carrier       *bool
	problem       error
}

func previousPairing(b *control.Build) *pairing {
	return cmp.Or(control.Shared[pairing](b.Previous), &pairing{})
}

// open returns the pairing of a build, and makes it if it is the first to ask.
func (s *Settings) open(b *control.Build) (_ *pairing, err error) {
	if p := control.Shared[pairing](b.Running); p != nil {
		return p, nil
	}
	previous, p := previousPairing(b), &pairing{pairs: map[vector.Interface]*pair{}, picture: s.recorded.clone()}
	control.Share(b, p)
	for id, setting := range s.pairs {
		if user := iface.Claimant(b.Config, tap.Claim(setting.host)); user != "" {
			return nil, setting.position.Wrap(fmt.Errorf("%s is used by interface %s; a pair's tap needs a name of its own", tap.Claim(setting.host), user))
		}
		p.pairs[id] = &pair{setting: setting}
		*p.byID.At(id) = p.pairs[id]
	}
	if live := control.Live[pairing](b); live != nil {
		return p, p.rehearse(live)
	} else if iface.Faked(b.Running) {
		return p, nil
	} else if !s.recorded.empty() {
		return nil, s.recordedAt.Wrap(errors.New("`lcp learned` is for replays; a daemon learns from Linux"))
	}
	for id, pair := range p.pairs {
		// Only a new pair is refused. One whose tap cannot be made again must not block other changes.
		if pair.tap, pair.problem = tap.Take(b, pair.host); pair.problem != nil && (previous.pairs[id] == nil || previous.pairs[id].host != pair.host) {
			return nil, pair.position.Wrap(pair.problem)
		}
	}
	if p.mirror = previous.mirror; p.mirror == nil {
		if p.mirror, err = kernel.Start(kernel.Backlog, b.Refresh, b.Log); err != nil {
			return nil, err
		}
		b.OnAbort(p.mirror.Close)
	}
	p.devices = p.mirror.Links()
	return p, nil
}

// Overrule implements [iface.Overruler].
func (s *Settings) Overrule(b *control.Build, link *iface.Link) error {
	if _, paired := s.pairs[link.ID]; !paired {
		return nil
	}
	p, err := s.open(b)
	if err != nil {
		return err
	}
	pair := p.pairs[link.ID]
	pair.link = link
	if pair.tap != nil {
		p.links[link.ID] = pair.agree(b, previousPairing(b).pairs[link.ID], p.devices[pair.tap.Index])
	} else if p.mirror != nil {
		p.links[link.ID] = linkState{down: true}
	}
	state := p.links[link.ID]
	if link.MAC = cmp.Or(state.mac, link.MAC); state.mtu != 0 {
		link.HoldMTU(state.mtu)
	}
	if state.down {
		link.HoldDown()
	}
	return nil
}

// rehearse takes what Linux has told the live system.
func (p *pairing) rehearse(live *pairing) error {
	for id, pair := range live.pairs {
		if p.pairs[id] == nil {
			return fmt.Errorf("it ends the pair of %s, and only Linux can say which routes would be left", pair.link.Name)
		}
	}
	p.picture = live.clone()
	return nil
}
