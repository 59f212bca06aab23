package iface

import (
	"errors"
	"maps"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// The bounds of an MTU: RFC 791's least, and what a buffer holds.
const (
	MinMTU = vector.LeastMTU
	MaxMTU = vector.MaxItem - vector.EthernetLen
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Interfaces",
		Settings: &Settings{numbering: &numbering{}},
		Build:    build,
		Exports:  []control.Export{{Name: "interface", Command: "show interface"}},
		Names:    map[string]func(*control.Call) []string{"interface": names},
		Commands: []control.Command{{
			Syntax: "set interface state <interface> (up | down)",
			Help:   "Start or stop using an interface. A new one is down.",
			Change: setter(func(i *Interface, a *command.Args) error { i.Up = a.Has("up"); return nil }),
		}, {
			Syntax: "set interface mtu (<mtu:number> | default) <interface>",
			Help:   "Set the longest IP packet that may leave by an interface. The default is its device's.",
			Change: setMTU,
		}, {
			Syntax: "set interface mac address <interface> (<mac> | default)",
			Help:   "Set an interface's Ethernet address. The default is its device's.",
			Change: setter(setMAC),
		}, {
			Syntax: "set interface mode <interface> (monitor | routed)",
			Help:   "A monitor interface tracks and counts all that it sees, and neither forwards nor answers.",
			Change: setter(func(i *Interface, a *command.Args) error { i.Monitor = a.Has("monitor"); return nil }),
		}, {
			Syntax: "delete interface <interface>",
			Help:   "Delete an interface, with its addresses, neighbours and routes, and give its device back.",
			Change: deleteInterface,
		}, {
			Syntax: "show interface [<interface>]",
			Help:   "List interfaces, how each is attached, and their counters.",
			Run:    show,
		}, {
			Syntax: "clear interfaces",
			Help:   "Zero the interfaces' counters.",
			Run:    clearCounters,
		}},
	}
}

func build(b *control.Build) error {
	links, err := open(b)
	if err != nil {
		return err
	}
	byKind := map[string][]*Link{}
	for _, link := range links.All {
		byKind[link.driver.Kind()] = append(byKind[link.driver.Kind()], link)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		if virtual, ok := byKind[kind][0].driver.(Virtual); ok {
			b.Graph.Add(virtualOutputSpec(virtual, byKind[kind]))
		} else {
			b.Graph.Add(inputSpec(kind, byKind[kind]))
		}
	}
	b.Graph.Add(anyOutputSpec())
	for _, link := range links.All {
		if !link.Virtual() {
			b.Graph.Add(outputSpec(link))
			b.Graph.Add(transmitSpec(link))
		}
		b.Graph.Hook(Outputs, uint32(link.ID), dataplane.Along(link.Leaving(), 0))
	}
	return nil
}

func names(c *control.Call) (names []string) {
	for _, i := range All(c.Config) {
		names = append(names, i.Name)
	}
	return names
}

// setter makes a command that changes the settings of the interface that it names.
func setter(set func(*Interface, *command.Args) error) func(*control.Tx, *command.Args) error {
	return func(tx *control.Tx, a *command.Args) error {
		control.Edit[*Settings](tx)
		i, err := Find(tx.Config, a.Text("interface"))
		if err != nil {
			return err
		}
		return set(i, a)
	}
}

func setMTU(tx *control.Tx, a *command.Args) error {
	return setter(func(i *Interface, a *command.Args) (err error) {
		if i.MTU, i.mtuPosition = 0, tx.Position; !a.Has("default") {
			i.MTU, err = a.Get("mtu").Within(MinMTU, MaxMTU)
		}
		return err
	})(tx, a)
}

func setMAC(i *Interface, a *command.Args) (err error) {
	if i.MAC = (vector.MAC{}); !a.Has("default") {
		i.MAC, err = UnicastMAC(a.Get("mac"))
	}
	return err
}

// UnicastMAC returns the MAC that a command gave, if one station can have it.
func UnicastMAC(v *command.Value) (vector.MAC, error) {
	mac := vector.MAC(v.MAC)
	if mac.Group() || mac == (vector.MAC{}) {
		return mac, errors.New(mac.String() + " is not a unicast MAC")
	}
	return mac, nil
}

func deleteInterface(tx *control.Tx, a *command.Args) error {
	i, err := Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	return remove(tx, i)
}
