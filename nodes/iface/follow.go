package iface

import (
	"slices"

	"weft/dataplane/control"
)

// Overruler is implemented by other features' settings that have a say in what a link is like.
type Overruler interface {
	// Overrule may change a link that has just been opened, before anything depends on it.
	Overrule(*control.Build, *Link) error
}

// Following is implemented by devices that are to be told of their link after every build.
type Following interface{ Follow(*Link) error }

// Guardable is implemented by devices that can stay closed to Linux once the daemon has ended.
type Guardable interface{ SetGuarded(on bool) error }

// HoldDown takes the link down for this build, and leaves its settings as they are.
func (l *Link) HoldDown() {
	l.Interface = new(*l.Interface)
	l.Up = false
}

// HoldMTU is like [Link.HoldDown], for an MTU.
func (l *Link) HoldMTU(mtu int) {
	l.Interface = new(*l.Interface)
	l.Interface.MTU, l.MTU = mtu, min(mtu, l.Info.MaxMTU)
}

// instruct tells the device, once the build is committed, what the link now asks of it.
func (l *Link) instruct(b *control.Build, old *Link) {
	do := func(what string, do func() error) {
		b.OnCommit(func() {
			if err := do(); err != nil {
				b.Log.Error("cannot "+what, "interface", l.Name, "cause", err)
			}
		})
	}
	if device, ok := l.Device.(Filtering); ok {
		do("set promiscuous mode", func() error { return device.SetPromiscuous(l.promiscuous || l.Monitor || l.MAC != l.Info.MAC) })
	}
	if device, ok := l.Device.(Following); ok {
		do("update the device", func() error { return device.Follow(l) })
	}
	if device, ok := l.Device.(Guardable); ok {
		do("guard the device", func() error {
			if l.guarded == old.guarded && l.Device == old.Device {
				return nil
			}
			return device.SetGuarded(l.guarded)
		})
	}
}

// giveBack closes a device that is no longer used. It stays guarded if the daemon is ending, or has
// only opened it anew.
func (l *Link) giveBack(b *control.Build) {
	reopened := slices.ContainsFunc(Running(b.Running).All, func(next *Link) bool { return next.driver == l.driver })
	if device, ok := l.Device.(Guardable); ok && l.guarded && !b.Closing && !reopened {
		b.OnCommit(func() { _ = device.SetGuarded(false) }) // it may have been deleted
	}
	b.OnCommit(l.Device.Close)
}
