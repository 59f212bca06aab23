// Package afpacket puts interfaces on Linux devices where XDP cannot go, through packet sockets.
// Those get only copies, so a filter then keeps each frame from Linux.
package afpacket

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/afxdp"
	"weft/nodes/iface"
)

// Feature returns the feature. It must be listed after that of interfaces.
func Feature() control.Feature {
	return control.Feature{
		Name:  "AF_PACKET",
		Build: letGo,
		Commands: []control.Command{{
			Syntax: "create host-interface name <linux-device:word> [as <name:interface>]",
			Help:   "Take a Linux device through AF_PACKET, which any Ethernet device allows. The interface is named host-DEVICE by default.",
			Change: create,
		}, {
			Syntax: "delete host-interface name <linux-device:word>",
			Help:   "Delete the interface that is on a Linux device, as `delete interface` does.",
			Change: remove,
		}},
	}
}

func create(tx *control.Tx, a *command.Args) error {
	host := a.Text("linux-device")
	if len(host) >= unix.IFNAMSIZ {
		return fmt.Errorf("%q is too long for the name of a Linux device", host)
	}
	name := cmp.Or(a.Text("name"), "host-"+host)
	if !command.IsInterfaceName(name) {
		return fmt.Errorf("%q cannot name an interface; add `as <name>`", name)
	}
	return iface.Create(tx, name, driver{host})
}

func remove(tx *control.Tx, a *command.Args) error {
	host := a.Text("linux-device")
	for _, i := range iface.All(tx.Config) {
		if i.Driver == (driver{host}) {
			return iface.Delete(tx, i)
		}
	}
	return fmt.Errorf("there is no host interface on %s", command.Quote(host))
}

type driver struct{ host string }

func (driver) Kind() string       { return "af_packet" }
func (d driver) Claims() []string { return []string{"Linux device " + command.Quote(d.host)} }

func (d driver) Command(name string) string {
	text := "create host-interface name " + command.Quote(d.host)
	if name != "host-"+d.host {
		text += " as " + name
	}
	return text
}

// Open fails only for a new interface. One whose device has gone waits for it to come back.
func (d driver) Open(b *control.Build, previous iface.Device) (iface.Device, error) {
	link, retrySoon, err := afxdp.Watch(b, d.host)
	if err == nil {
		if old, attached := previous.(*device); attached && old.follow(link, b.Log) {
			return old, nil
		}
		opened, failure := attach(b, link)
		if failure == nil {
			return opened, nil
		}
		if err = fmt.Errorf("%s: %w", command.Quote(d.host), failure); previous != nil {
			retrySoon()
		}
	}
	if previous == nil {
		return nil, err
	} else if gone, ok := previous.(*absent); ok && gone.why == err.Error() {
		return gone, nil
	}
	b.Log.Warn("waiting for a device", "device", d.host, "cause", err)
	return &absent{previous.Info(), err.Error()}, nil
}
