package memif

import (
	"crypto/sha256"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/memif/protocol"
	"weft/vector"
)

type driver struct {
	protocol.Client // of which a master uses all but the layout
	socket          uint32
	master, polling bool
	listeners       *listeners
}

func (driver) Kind() string { return "memif" }

func (d driver) role() string {
	if d.master {
		return "master"
	}
	return "slave"
}

func (d driver) rxMode() string {
	if d.polling {
		return "polling"
	}
	return "interrupt"
}

func (d driver) Command(name string) string {
	line := fmt.Sprintf("create interface memif socket-id %d id %d %s name %s", d.socket, d.ID, d.role(), name)
	if d.Secret != "" {
		line += " secret " + command.Quote(d.Secret)
	}
	if d.polling {
		line += " rx-mode polling"
	}
	for _, s := range sizes(&d.Layout) {
		if *s.value != s.standard {
			line += fmt.Sprint(" ", s.name, " ", *s.value)
		}
	}
	return line
}

func (d driver) String() string {
	return fmt.Sprintf("memif %s %d at %s", d.role(), d.ID, command.Quote(d.Path))
}

func (d driver) Claims() []string { return []string{d.String()} }

// mac differs between the two ends of a link, whose interfaces often have the same name.
func (d driver) mac() vector.MAC {
	sum := sha256.Sum256([]byte(d.String()))
	return vector.MAC{2, 0xfe, sum[0], sum[1], sum[2], sum[3]}
}

// Open gives each connection a device of its own, and so too each time between two.
func (d driver) Open(b *control.Build, previous iface.Device) (iface.Device, error) {
	if old, ok := previous.(*device); ok {
		return old.currentDevice(old), nil
	}
	e, err := newEndpoint(b, d)
	if err != nil {
		return nil, err
	}
	return e.currentDevice(nil), nil
}
