// Package tap makes Linux tap devices, and puts interfaces on them.
package tap

import (
	"cmp"
	"errors"
	"fmt"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:  "Taps",
		Build: release,
		Commands: []control.Command{{
			Syntax: "create tap (host-if | host-if-name) <linux-device:word> [name <name:interface>]",
			Help:   "Make a Linux tap device, and an interface at its other end. The name is the device's by default.",
			Change: create,
		}},
	}
}

func create(tx *control.Tx, a *command.Args) error {
	host := a.Text("linux-device")
	if err := CheckName(host); err != nil {
		return err
	}
	name := cmp.Or(a.Text("name"), host)
	if !command.IsInterfaceName(name) {
		return fmt.Errorf("%q cannot name an interface; add `name <name>`", name)
	}
	return iface.Create(tx, name, driver{host})
}

type driver struct{ host string }

func (driver) Kind() string       { return "tap" }
func (d driver) Claims() []string { return []string{Claim(d.host)} }

// Inherits implements [iface.Heir].
func (driver) Inherits() {}

func (d driver) Command(name string) string {
	return "create tap host-if " + command.Quote(d.host) + " name " + name
}

// Open fails only for a new interface, so that a tap which cannot be made again blocks no change.
func (d driver) Open(b *control.Build, previous iface.Device) (iface.Device, error) {
	device, err := Take(b, d.host)
	if err != nil && previous != nil {
		return iface.Absent(err), nil
	} else if err != nil {
		return nil, err
	}
	if old, ok := previous.(*end); ok && old.Device == device {
		return old, nil
	}
	b.OnCommit(func() {
		if err := errors.Join(device.SetLasting(false), device.SetUp()); err != nil {
			b.Log.Error("cannot bring a tap up", "device", d.host, "cause", err)
		}
	})
	return &end{Device: device, host: d.host}, nil
}

// end is a tap as the device of an interface.
type end struct {
	*Device
	host    string
	mtu     int // that Linux has been told, as of the next
	carrier *bool
}

func (e *end) Info() iface.Info {
	return iface.Info{MTU: 1500, MaxMTU: MaxMTU, Carrier: true, Queues: 1, Mode: "tap " + e.host}
}

// Follow implements [iface.Following].
func (e *end) Follow(link *iface.Link) (err error) {
	if e.mtu != link.MTU {
		e.mtu, err = link.MTU, e.SetMTU(link.MTU)
	}
	if e.carrier == nil || *e.carrier != link.Up {
		e.carrier, err = new(link.Up), errors.Join(err, e.SetCarrier(link.Up))
	}
	return err
}

// Close leaves the tap to [release], since another interface may have taken it.
func (*end) Close() {}

func (e *end) Port(s *dataplane.Setup, link *iface.Link) iface.Port {
	if s.Worker == 0 {
		e.ReceiveOn(s)
	}
	return port{&e.queue, link.ID}
}

type port struct {
	queue *queue
	id    vector.Interface
}

func (port) WakeOn() []int { return nil }

func (p port) Receive(b *dataplane.Batch) {
	if b.Worker() == 0 {
		p.queue.Receive(b, p.id)
	}
}

func (p port) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		if frame := b.Frame(r); b.Cut[r] != 0 || len(frame) > longestFrame {
			b.Next[r] = iface.Unfit
		} else if p.queue.send(frame) {
			b.Next[r] = iface.Sent
			b.Buffers.Free(b.Buffer[r])
		}
	}
}
