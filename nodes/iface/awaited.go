package iface

import (
	"weft/dataplane"
	"weft/dataplane/control"
)

// Heir is implemented by drivers that can open a device while the daemon that is being replaced
// still has it. Other devices are opened once that one has ended.
type Heir interface{ Inherits() }

// awaited stands in for such a device.
type awaited struct{ why string }

func (a *awaited) Info() Info                      { return Info{MTU: 1500, MaxMTU: MaxMTU, Problem: a.why} }
func (*awaited) Port(*dataplane.Setup, *Link) Port { return nil }
func (*awaited) Close()                            {}

// Absent stands in for a device that cannot be opened again. Every build tries anew.
func Absent(why error) Device { return &awaited{why.Error()} }

func openDevice(b *control.Build, driver Driver, previous Device) (Device, error) {
	if _, inherits := driver.(Heir); !inherits && control.Shared[control.Succession](b.Running) != nil {
		return &awaited{"waiting for the earlier daemon to end"}, nil
	}
	waited, ok := previous.(*awaited)
	if !ok {
		return driver.Open(b, previous)
	}
	// It is too late to refuse the configuration, and one device must not block every later change.
	device, err := driver.Open(b, nil)
	if err == nil {
		return device, nil
	} else if err.Error() != waited.why {
		b.Log.Error("cannot open a device; each change of the configuration tries again", "cause", err)
	}
	return &awaited{err.Error()}, nil
}
