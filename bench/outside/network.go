package outside

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/vishvananda/netlink"

	"weft/bench/outside/generator"
	"weft/test/lab"
)

// The router's devices, in its namespace.
const vethLan, vethWan = "lan", "wan"

// startOnVeth gives a subject a namespace, with two veths to another that is its generator's.
func (b *bench) startOnVeth(ctx context.Context, name string, p placement) (*subject, error) {
	return newSubject(ctx, name, p, func(s *subject) error {
		tester, err := s.newHost()
		if err != nil {
			return err
		}
		if name == wireName {
			err = plug(tester, generator.Source, tester, generator.Sink, generator.LanMAC)
		} else {
			err = b.startRouter(ctx, s, tester)
		}
		if err != nil {
			return err
		}
		traffic := generator.Traffic{Flows: 1, Lengths: []uint32{shortest}, Unrouted: name == wireName}
		return b.startGenerator(ctx, s, tester, generator.Setup{Traffic: traffic})
	})
}

func (b *bench) startRouter(ctx context.Context, s *subject, tester *lab.Host) (err error) {
	if s.host, err = s.newHost(); err != nil {
		return err
	}
	err = errors.Join(plug(s.host, vethLan, tester, generator.Source, generator.LanMAC), plug(s.host, vethWan, tester, generator.Sink, generator.WanMAC))
	if err != nil {
		return err
	}
	if s.name == linuxName {
		return forwardInLinux(s.host)
	}
	config := ""
	for _, device := range []string{vethLan, vethWan} {
		config += "create interface af_xdp host-if " + device + " name " + device + "\n"
	}
	return b.startDataplane(ctx, s, config+routing(vethLan, vethWan))
}

// newHost makes a namespace in which Linux sends nothing of its own.
func (s *subject) newHost() (*lab.Host, error) {
	h, err := lab.NewHost()
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = h.Close() })
	return h, turnOn(h, "ipv6/conf/default/disable_ipv6")
}

func turnOn(h *lab.Host, setting string) error {
	return h.Do(func() error { return os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0) })
}

func hardwareAddress(last byte) net.HardwareAddr {
	mac := generator.MAC(last)
	return mac[:]
}

// plug joins a device with a given MAC to one of another host, by a veth with one queue.
func plug(h *lab.Host, device string, other *lab.Host, peer string, mac byte) error {
	veth := netlink.NewVeth(netlink.LinkAttrs{Name: device, HardwareAddr: hardwareAddress(mac), NumRxQueues: 1, NumTxQueues: 1, TxQLen: -1})
	veth.PeerName = peer
	if err := h.LinkAdd(veth); err != nil {
		return err
	}
	return errors.Join(h.Give(peer, other), h.SetLink(device, true), other.SetLink(peer, true))
}

func forwardInLinux(h *lab.Host) error {
	wan, err := h.LinkByName(vethWan)
	if err != nil {
		return err
	}
	gateway := netlink.Neigh{
		LinkIndex: wan.Attrs().Index, State: netlink.NUD_PERMANENT,
		IP: net.ParseIP(generator.Gateway), HardwareAddr: hardwareAddress(generator.GatewayMAC),
	}
	return errors.Join(h.AddAddress(vethLan, lanAddress), h.AddAddress(vethWan, wanAddress), h.NeighAdd(&gateway), turnOn(h, "ipv4/ip_forward"))
}
