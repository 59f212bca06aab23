// Package afxdp puts interfaces on Linux devices, through AF_XDP.
package afxdp

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// Feature returns the feature. It must be listed after that of interfaces.
func Feature() control.Feature {
	return control.Feature{
		Name: "AF_XDP",
		Build: func(b *control.Build) error {
			retire(b)
			letGo(b)
			return nil
		},
		Commands: []control.Command{{
			Syntax: "create interface af_xdp host-if <linux-device:word> [name <name:interface>]",
			Help:   "Take every queue of a Linux device, and leave Linux the traffic for its own addresses. The name, MAC and MTU are the device's by default.",
			Change: create,
		}},
	}
}

func create(tx *control.Tx, a *command.Args) error {
	host := a.Text("linux-device")
	if len(host) >= unix.IFNAMSIZ {
		return fmt.Errorf("%q is too long for the name of a Linux device", host)
	}
	name := cmp.Or(a.Text("name"), host)
	if !command.IsInterfaceName(name) {
		return fmt.Errorf("%q cannot name an interface; add `name <name>`", name)
	}
	return iface.Create(tx, name, driver{host})
}

type driver struct{ host string }

func (driver) Kind() string { return "af_xdp" }

func (d driver) Command(name string) string {
	return "create interface af_xdp host-if " + command.Quote(d.host) + " name " + name
}

func (d driver) Claims() []string { return []string{"Linux device " + command.Quote(d.host)} }

// Open fails only for a new interface. One whose device has gone waits for it to come back.
func (d driver) Open(b *control.Build, previous iface.Device) (iface.Device, error) {
	w, err := watch(b, d.host)
	if err != nil {
		return nil, err
	}
	host, err := findHost(d.host)
	if err == nil {
		w.found(host)
	}
	old, attached := previous.(*device)
	if attached && err == nil && old.follow(host) {
		return old, nil
	}
	held := heldBy(previous)
	if held != nil && (err != nil || held.index != host.index) {
		held = nil
	}
	if attached && held != nil { // its queues are free only once it is closed
		w.retrySoon()
		return &absent{previous.Info(), "it has changed, and will be attached again", held}, nil
	}
	if err == nil {
		var opened *device
		if opened, err = attach(b, host, held); err == nil {
			return opened, nil
		}
	}
	if previous == nil {
		return nil, err
	}
	if host != nil {
		w.retrySoon()
	}
	if gone, ok := previous.(*absent); ok && gone.why == err.Error() && gone.held == held {
		return gone, nil
	}
	b.Log.Warn("waiting for a device", "device", d.host, "cause", err)
	return &absent{previous.Info(), err.Error(), held}, nil
}
