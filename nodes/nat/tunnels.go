package nat

import (
	"fmt"
	"net/netip"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// tunnelPorts returns the UDP endpoints at which interfaces take their frames, with the name of one such.
func tunnelPorts(c *control.Config) map[netip.AddrPort]string {
	ports := map[netip.AddrPort]string{}
	for _, i := range iface.All(c) {
		if l, ok := i.Driver.(iface.Listener); ok {
			if at := l.Listens(); at.Port() != 0 && at.Addr().Is4() {
				ports[at] = i.Name
			}
		}
	}
	return ports
}

// reserveTunnelPorts keeps inside hosts from getting the packets of tunnels.
func (p *pool) reserveTunnelPorts() error {
	for at, name := range p.tunnels {
		e := p.find(vector.Number4(at.Addr()))
		if e == nil {
			continue
		} else if inside := e.static(at.Port(), vector.ProtoUDP); inside != 0 {
			return fmt.Errorf("tunnel %s needs UDP %v, which a static mapping gives to %v", name, at, inside.AddrPort().Addr())
		}
		e.reserved = append(e.reserved, at.Port())
		e.bar(udpSpace, at.Port())
	}
	return nil
}
