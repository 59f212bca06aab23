package iface

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// Driver says which device is behind an interface. It is an inert value, compared with ==.
type Driver interface {
	// Kind names the type of device, and so its input node.
	Kind() string
	// Command returns the command that creates an interface of this name on the device.
	Command(name string) string
	// Claims names what no other interface may use, as in "Linux device eth0".
	Claims() []string
	// Open is called on every build, with what it returned last time or nil. It returns that again
	// if it is still good.
	Open(b *control.Build, previous Device) (Device, error)
}

// Device is an open device.
type Device interface {
	// Info describes the device as it is now.
	Info() Info
	// Port returns a worker's way to the device, or nil if it has none. Worker 0 must have one,
	// unless no worker has.
	Port(s *dataplane.Setup, link *Link) Port
	// Close is called once no worker uses the device.
	Close()
}

// Info describes a device.
type Info struct {
	MAC         vector.MAC // zero if it has none of its own
	MTU, MaxMTU int
	Carrier     bool
	Mode        string // how it is attached
	Queues      int
	Problem     string // why it does not work, if it does not
	// Simulated devices have nobody on them to answer, so neighbours get made-up MACs.
	Simulated bool
	// PointToPoint links carry IP packets to one peer, and no Ethernet headers. Neighbours need no MAC
	// there, and such a link can be neither bridged nor given VLANs.
	PointToPoint bool
	// AnyMAC is set if frames are to be taken whatever their destination.
	AnyMAC bool
	// PartialChecksums is set if packets can arrive with their transport checksum unfinished.
	PartialChecksums bool
}

// Lossy is implemented by devices that can lose packets before weft sees them.
type Lossy interface {
	Missed() uint64
	ClearMissed()
}

// Filtering is implemented by devices that must be told to receive frames for other MACs.
type Filtering interface{ SetPromiscuous(on bool) error }

// Port is one worker's way to a device. Its methods run on that worker.
type Port interface {
	// Receive adds packets to the vector, while there is room. It is called every round, so it is
	// also the place to finish earlier transmissions.
	Receive(b *dataplane.Batch)
	// Transmit sets b.Next to [Sent] for each row whose buffer it takes, and may set [Unfit].
	Transmit(b *dataplane.Batch, rows []dataplane.Row)
	// WakeOn lists the descriptors that become readable when there is something to receive.
	WakeOn() []int
}

// What a [Port] can do with a row.
const (
	Full dataplane.Edge = iota
	Sent
	Unfit
)
