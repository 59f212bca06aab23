package iface

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"weft/dataplane/control"
	"weft/vector"
)

// Link is an interface with its open device.
type Link struct {
	*Interface
	Info   Info
	Device Device
	// MAC and MTU are those in force: the interface's settings, or else the device's.
	MAC vector.MAC
	MTU int
	// Epoch changes whenever what was learned about the far end may no longer hold. It is unique
	// among all links.
	Epoch uint32
	// Lower is the link that carries a sub-interface's frames.
	Lower *Link
	// Switch, if set, is the key at ethernet.Types of the node that takes all frames in place of routing.
	Switch uint32
	// Router is the routed interface of the switch that this is a port of, if that has one.
	Router *Link

	promiscuous, guarded bool
	driver               Driver
}

// Usable reports whether packets can be routed out of the link.
func (l *Link) Usable() bool { return l.Up && !l.Monitor && l.Info.Carrier }

// OpenFilter has the device under the link receive frames for any MAC. It is for use during a build.
func (l *Link) OpenFilter() { cmp.Or(l.Lower, l).promiscuous = true }

// Guard keeps the device under the link closed to Linux, however the daemon ends. It too is for a build.
func (l *Link) Guard() { cmp.Or(l.Lower, l).guarded = true }

// Links is the interfaces of a running configuration.
type Links struct {
	All  []*Link
	ByID vector.PerInterface[*Link]

	epochs uint32
}

// Running returns the links that a build has opened.
func Running(r *control.Running) *Links { return control.Shared[Links](r) }

// Select returns the interfaces whose link meets a condition.
func (l *Links) Select(wanted func(*Link) bool) (ids []vector.Interface) {
	for _, link := range l.All {
		if wanted(link) {
			ids = append(ids, link.ID)
		}
	}
	return ids
}

// open opens the devices of new interfaces, keeps those that go on, and arranges to close the rest.
func open(b *control.Build) (*Links, error) {
	previous := cmp.Or(Running(b.Previous), &Links{})
	links := &Links{epochs: previous.epochs}
	control.Share(b, links) // now, since a virtual interface may depend on an earlier one
	unused := map[Driver]*Link{}
	for _, link := range previous.All {
		unused[link.driver] = link
	}
	for _, settings := range All(b.Config) {
		link := &Link{Interface: settings, driver: settings.Driver}
		if backing := control.Shared[backing](b.Running); backing != nil && !link.Virtual() {
			link.driver = standIn{backing.fake(settings)}
		}
		old := cmp.Or(unused[link.driver], &Link{})
		if err := link.open(b, old); err != nil {
			return nil, err
		}
		kept := link.Device == old.Device
		if kept {
			delete(unused, link.driver)
		}
		if link.Epoch = old.Epoch; !kept || link.ID != old.ID || link.Usable() != old.Usable() {
			links.epochs++
			link.Epoch = links.epochs
		}
		links.All, *links.ByID.At(link.ID) = append(links.All, link), link
	}
	for _, link := range unused {
		link.giveBack(b)
	}
	return links, nil
}

func (l *Link) open(b *control.Build, old *Link) (err error) {
	if l.Device, err = openDevice(b, l.driver, old.Device); err != nil {
		return l.position.Wrap(fmt.Errorf("interface %s: %w", l.Name, err))
	}
	if l.Device != old.Device {
		b.OnAbort(l.Device.Close)
	}
	if l.Info = l.Device.Info(); l.Virtual() {
		l.Info = l.Driver.(Virtual).Describe(b)
	}
	l.MAC = cmp.Or(l.Interface.MAC, l.Info.MAC, madeUpMAC(l.Name))
	l.MTU = cmp.Or(l.Interface.MTU, l.Info.MTU)
	if l.MTU > l.Info.MaxMTU {
		// A new setting is refused. One that the device has shrunk under must not block other changes.
		if old.Interface == nil || old.Interface.MTU != l.Interface.MTU {
			err = fmt.Errorf("interface %s: MTU %d is more than the %d that its device can carry", l.Name, l.MTU, l.Info.MaxMTU)
			if l.Interface.MTU == 0 {
				return l.position.Wrap(err)
			}
			return l.mtuPosition.Wrap(err)
		}
		l.MTU = l.Info.MaxMTU
	}
	for settings := range b.Config.All() {
		if overruler, ok := settings.(Overruler); ok {
			if err := overruler.Overrule(b, l); err != nil {
				return err
			}
		}
	}
	l.instruct(b, old)
	return nil
}

// madeUpMAC is for a device that has none. It follows from the name, since an interface's number may
// be another once its configuration is saved and loaded.
func madeUpMAC(name string) vector.MAC {
	sum := sha256.Sum256([]byte(name))
	return vector.MAC{2, 0xfe, sum[0], sum[1], sum[2], sum[3]}
}
