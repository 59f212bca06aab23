// Package tunnel is what all kinds of tunnel share: their ends, the route and the MTU of the path
// between those, the outer IP header, and ECN. A tunnel is a cycle in the graph:
//
//	ip4-lookup -> [firewall] -> vxlan4-input -> ethernet-input -> ...
//	... -> vxlan-interface-output -> vxlan-encap -> ip4-rewrite
package tunnel

import (
	"errors"
	"fmt"
	"net/netip"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Ends is the outer addresses of a tunnel, and the table that routes between them.
type Ends struct {
	Src, Dst netip.Addr
	VRF      vector.VRF
}

// Protocol is one tunnel's settings beyond its ends. It is an inert value, compared with ==.
type Protocol interface {
	Kind() string
	// Options returns the words that follow the addresses in the command that creates the tunnel.
	Options(vector.VRF) string
	Format() Format
}

// Format is how a tunnel's packets look.
type Format struct {
	Proto  uint8
	Port   uint16 // that they go to, if they are UDP
	Header []byte // what follows the outer IP header
	Frames bool   // what is carried keeps its Ethernet header
	// Service and ID tell apart tunnels of one kind between the same ends. Label says them to users.
	Service uint16
	ID      uint32
	Label   string
}

// driver is an [iface.Overlay].
type driver struct {
	iface.NoDevice
	Ends
	Protocol
}

// Create adds the tunnel of a command that has the values src and dst, and perhaps table and name.
func Create(tx *control.Tx, a *command.Args, p Protocol) error {
	ends := Ends{Src: a.Get("src").Addr(), Dst: a.Get("dst").Addr()}
	if table := a.Get("table"); table != nil {
		n, err := table.Within(0, ip.MaxVRF)
		if err != nil {
			return err
		}
		ends.VRF = vector.VRF(n)
	}
	if err := ends.check(); err != nil {
		return err
	}
	name := a.Text("name")
	if name == "" {
		name = freeName(tx.Config, p.Kind())
	}
	return iface.Create(tx, name, driver{Ends: ends, Protocol: p})
}

func (e Ends) check() error {
	for _, addr := range []netip.Addr{e.Src, e.Dst} {
		if !ip.Unicast(addr) {
			return fmt.Errorf("%v cannot be the end of a tunnel, which takes a unicast address", addr)
		} else if addr.Is6() && addr.IsLinkLocalUnicast() {
			return fmt.Errorf("%v cannot be the end of a tunnel, since it is link-local", addr)
		}
	}
	if e.Src.Is4() != e.Dst.Is4() {
		return errors.New("src and dst must be of the same IP version")
	} else if e.Src == e.Dst {
		return errors.New("src and dst must differ")
	}
	return nil
}

func freeName(c *control.Config, kind string) string {
	taken := map[string]bool{}
	for _, i := range iface.All(c) {
		taken[i.Name] = true
	}
	for n := 0; ; n++ {
		if name := fmt.Sprint(kind, n); !taken[name] {
			return name
		}
	}
}

func (d driver) Command(name string) string {
	return fmt.Sprintf("create %s tunnel src %v dst %v%s name %s", d.Kind(), d.Src, d.Dst, d.Options(d.VRF), name)
}

func (d driver) Claims() []string {
	claim := fmt.Sprintf("%s from %v to %v with %s", d.Kind(), d.Src, d.Dst, d.Format().Label)
	if d.VRF != 0 {
		claim += fmt.Sprint(" in table ", d.VRF)
	}
	return []string{claim}
}

func (d driver) Output() dataplane.Target { return dataplane.To(encapNode(d.Kind())) }
