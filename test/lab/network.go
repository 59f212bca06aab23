package lab

import (
	"errors"
	"net/netip"
)

// The hosts' addresses.
const (
	Client4, Client6 = "10.0.0.2", "2001:db8:1::2"
	Server4, Server6 = "198.18.0.2", "2001:db8:2::2"
)

// Routing is the configuration of a weft that routes between the two hosts.
const Routing = `create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth2 name wan
set interface ip address lan 10.0.0.1/24
set interface ip address lan 2001:db8:1::1/64
set interface ip address wan 198.18.0.1/24
set interface ip address wan 2001:db8:2::1/64
set interface state lan up
set interface state wan up
`

// Network is a client and a server, with a router between them on which Linux does nothing:
//
//	Client eth0 --- eth1 Router eth2 --- eth0 Server
type Network struct {
	Client, Router, Server *Host
	queues                 int
}

// NewNetwork builds the network, with so many queues on each device.
func NewNetwork(queues int) (*Network, error) {
	router, err := NewHost()
	if err != nil {
		return nil, err
	}
	return NewNetworkAround(router, queues)
}

// NewNetworkAround builds the network around a router that is there already.
func NewNetworkAround(router *Host, queues int) (n *Network, err error) {
	n = &Network{Router: router, queues: queues}
	for _, host := range []**Host{&n.Client, &n.Server} {
		if *host, err = NewHost(); err != nil {
			return nil, err
		}
	}
	return n, errors.Join(n.PlugClient(), n.PlugServer())
}

// PlugClient makes the client's link.
func (n *Network) PlugClient() error { return n.plug("eth1", n.Client, Client4, Client6) }

// PlugServer makes the server's link.
func (n *Network) PlugServer() error { return n.plug("eth2", n.Server, Server4, Server6) }

func (n *Network) plug(device string, host *Host, four, six string) error {
	return n.Router.Plug(device, host, n.queues, netip.MustParsePrefix(four+"/24"), netip.MustParsePrefix(six+"/64"))
}

// Close takes the network down.
func (n *Network) Close() error {
	return errors.Join(n.Client.Close(), n.Router.Close(), n.Server.Close())
}
