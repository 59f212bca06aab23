package afpacket

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vishvananda/netlink"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/afxdp"
	"weft/nodes/iface"
)

// letGo releases the devices that a build no longer holds, once their sockets are closed.
func letGo(b *control.Build) error {
	links := iface.Running(b.Running).All
	for _, old := range cmp.Or(iface.Running(b.Previous), &iface.Links{}).All {
		d, ours := old.Device.(*device)
		if !ours || slices.ContainsFunc(links, func(l *iface.Link) bool { return l.Device == old.Device }) {
			continue
		}
		deleted := !b.Closing && !slices.ContainsFunc(links, func(l *iface.Link) bool { return l.Driver == old.Driver })
		b.OnCommit(func() {
			if closed, err := d.release(deleted); err != nil {
				b.Log.Error("cannot give a device back", "device", d.link.Attrs().Name, "cause", err)
			} else if closed {
				b.Log.Info("the device stays closed, until a daemon takes it or `weft detach` gives it back", "device", d.link.Attrs().Name)
			}
		})
	}
	return nil
}

// release gives the device back, if it is still ours. Unless that was asked for, it stays closed
// wherever Linux could do something with the traffic.
func (d *device) release(asked bool) (closed bool, _ error) {
	link, err := netlink.LinkByIndex(d.link.Attrs().Index)
	if _, gone := errors.AsType[netlink.LinkNotFoundError](err); gone {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if present, _, err := barrierOf(link); err != nil || present != d.barrier {
		return false, err
	}
	if !asked && (d.guarded || wanted(link)) {
		return true, nil
	}
	return false, d.barrier.lower(link)
}

func wanted(link netlink.Link) bool { return afxdp.Forwards(link) || unused(link) != nil }

// Detach gives Linux back a device that a daemon has left closed. Any other device is left alone.
func Detach(name string) error {
	var left barrier
	link, err := netlink.LinkByName(name)
	if err == nil {
		left, _, err = barrierOf(link)
	}
	if err == nil && left != 0 {
		if err = left.vacant(link); err == nil {
			err = left.lower(link)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", command.Quote(name), err)
	}
	return nil
}
