package afpacket

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

type port struct {
	socket *socket
	id     vector.Interface
}

func (p port) Receive(b *dataplane.Batch)                        { p.socket.receive(b, p.id) }
func (p port) Transmit(b *dataplane.Batch, rows []dataplane.Row) { p.socket.transmit(b, rows) }
func (p port) WakeOn() []int                                     { return []int{p.socket.fd} }

// absent stands in for a device that has gone, or cannot be attached again.
type absent struct {
	last iface.Info
	why  string
}

func (a *absent) Info() iface.Info {
	return iface.Info{MAC: a.last.MAC, MTU: a.last.MTU, MaxMTU: maxMTU, Problem: a.why}
}

func (*absent) Port(*dataplane.Setup, *iface.Link) iface.Port { return nil }
func (*absent) Close()                                        {}
