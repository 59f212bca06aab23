package iface

import (
	"cmp"

	"weft/dataplane/control"
)

// Overlay is a [Virtual] driver that depends on routes, which in turn depend on links. Its Describe
// says what it is like with no route.
type Overlay interface {
	Virtual
	// Follow says what the link is like under the routes that the build has so far.
	Follow(b *control.Build, link *Link) Info
}

// Overlaid reports whether the link's carrier and MTU are known only once [Settle] has run.
func (l *Link) Overlaid() bool {
	_, ok := cmp.Or(l.Lower, l).Driver.(Overlay)
	return ok
}

// maxRounds is more than the tunnels within tunnels that a buffer has headroom for.
const maxRounds = 16

// Settle brings up the overlays that have routes, and their sub-interfaces, a layer at a time. It
// calls reroute whenever links have changed.
func Settle(b *control.Build, reroute func()) {
	links := Running(b.Running)
	var dependent []*Link
	for _, link := range links.All {
		if link.Overlaid() {
			dependent = append(dependent, link)
		}
	}
	for round := 0; round < maxRounds && follow(b, dependent); round++ {
		reroute()
	}
	previous := cmp.Or(Running(b.Previous), &Links{})
	for _, link := range dependent {
		if old := *previous.ByID.At(link.ID); old != nil && old.driver == link.driver && old.Usable() == link.Usable() {
			link.Epoch = old.Epoch
		} else {
			links.epochs++
			link.Epoch = links.epochs
		}
	}
}

func follow(b *control.Build, links []*Link) (changed bool) {
	for _, link := range links {
		before := link.Info
		if overlay, ok := link.Driver.(Overlay); ok {
			link.Info = overlay.Follow(b, link)
		} else {
			link.Info = link.Driver.(Virtual).Describe(b)
		}
		link.MTU, changed = min(cmp.Or(link.Interface.MTU, link.Info.MTU), link.Info.MaxMTU), changed || link.Info != before
	}
	return changed
}
