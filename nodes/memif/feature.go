// Package memif puts interfaces on memory that is shared with another program, such as VPP or DPDK.
package memif

import (
	"cmp"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/memif/protocol"
)

// Feature returns the feature. It must be listed before that of interfaces, so that sockets are
// printed before the interfaces that use them.
func Feature() control.Feature {
	all := &listeners{byPath: map[string]*listener{}}
	return control.Feature{
		Name:     "Memif",
		Settings: &sockets{},
		Commands: []control.Command{{
			Syntax: "create memif socket id <id:number> filename <path:file>",
			Help:   "Give a number to the path of a socket, for memif interfaces to use.",
			Change: createSocket,
		}, {
			Syntax: "delete memif socket id <id:number>",
			Help:   "Forget a socket that no interface uses.",
			Change: deleteSocket,
		}, {
			Syntax: "create interface memif [socket-id <socket-id:number>] [id <id:number>] (master | slave) [name <name:interface>] " +
				"[secret <secret>] [rx-mode (interrupt | polling)] [ring-size <ring-size:number>] " +
				"[buffer-size <buffer-size:number>] [rx-queues <rx-queues:number>] [tx-queues <tx-queues:number>]",
			Help:   "Make an interface of shared memory. A master listens on the socket; a slave connects to it, and decides the sizes and queues.",
			Change: func(tx *control.Tx, a *command.Args) error { return create(tx, a, all) },
		}},
	}
}

// size is an option that is part of a layout.
type size struct {
	name                string
	value               *int
	standard, low, high int
}

func sizes(l *protocol.Layout) []size {
	return []size{
		{"ring-size", &l.RingSize, 1024, protocol.MinRingSize, protocol.MaxRingSize},
		{"buffer-size", &l.BufferSize, 2048, protocol.MinBufferSize, protocol.MaxBufferSize},
		{"rx-queues", &l.RxQueues, 1, 1, protocol.MaxQueues},
		{"tx-queues", &l.TxQueues, 1, 1, protocol.MaxQueues},
	}
}

func number(a *command.Args, name string) uint32 { return cmp.Or(a.Get(name), &command.Value{}).Low }

func create(tx *control.Tx, a *command.Args, all *listeners) (err error) {
	d := driver{socket: number(a, "socket-id"), master: a.Has("master"), polling: a.Has("polling"), listeners: all}
	d.ID, d.Secret = number(a, "id"), a.Text("secret")
	if d.Path, err = control.Read[*sockets](tx.Config).find(d.socket); err != nil {
		return err
	}
	if len(d.Secret) > protocol.MaxSecret {
		return fmt.Errorf("a secret has at most %d bytes", protocol.MaxSecret)
	}
	for _, s := range sizes(&d.Layout) {
		if *s.value = s.standard; a.Has(s.name) {
			if *s.value, err = a.Get(s.name).Within(s.low, s.high); err != nil {
				return err
			}
		}
	}
	if err := d.Check(); err != nil {
		return err
	}
	return iface.Create(tx, cmp.Or(a.Text("name"), fmt.Sprintf("memif%d/%d", d.socket, d.ID)), d)
}
