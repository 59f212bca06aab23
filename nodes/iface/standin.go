package iface

import (
	"weft/dataplane"
	"weft/dataplane/control"
)

// Fake is a device without a system behind it, which all workers share. It is compared with ==.
type Fake interface {
	Info() Info
	// Receive and Transmit are those of a [Port].
	Receive(b *dataplane.Batch)
	Transmit(b *dataplane.Batch, rows []dataplane.Row)
}

// StandIn returns a feature that backs every interface with a fake, whatever its type. It must come
// first in the list.
func StandIn(fake func(*Interface) Fake) control.Feature {
	return control.Feature{Name: "Stand-in devices", Build: func(b *control.Build) error {
		if control.Shared[backing](b.Running) == nil { // a rehearsal has its own
			control.Share(b, &backing{fake})
		}
		return nil
	}}
}

// Faked reports whether a build has [StandIn], and so must leave the machine alone.
func Faked(r *control.Running) bool { return control.Shared[backing](r) != nil }

type backing struct{ fake func(*Interface) Fake }

// standIn is the driver, the device and the port of a fake.
type standIn struct{ Fake }

func (standIn) Kind() string          { return "pcap" }
func (standIn) Command(string) string { return "" }
func (standIn) Claims() []string      { return nil }
func (standIn) WakeOn() []int         { return nil }
func (standIn) Close()                {}

func (s standIn) Open(*control.Build, Device) (Device, error) { return s, nil }
func (s standIn) Port(*dataplane.Setup, *Link) Port           { return s }

// Discard is the Transmit of a device that sends nowhere.
func Discard(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		b.Next[r] = Sent
		b.Buffers.Free(b.Buffer[r])
	}
}
