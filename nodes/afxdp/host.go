package afxdp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/cli/command"
	"weft/vector"
)

// host is a Linux device, as it was when last looked at.
type host struct {
	link        netlink.Link
	name        string
	index       int
	mac         vector.MAC
	mtu, queues int
	up, carrier bool
	program     uint32 // the number of its XDP program, or 0
	native      bool   // the driver runs that itself
}

func findHost(name string) (*host, error) {
	link, err := netlink.LinkByName(name)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil, fmt.Errorf("there is no Linux device %s", command.Quote(name))
	} else if err != nil {
		return nil, fmt.Errorf("cannot look at Linux device %s: %w", command.Quote(name), err)
	}
	return newHost(link, name)
}

func findHostAt(index int) (*host, error) {
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return nil, fmt.Errorf("cannot look at the Linux device: %w", err)
	}
	return newHost(link, link.Attrs().Name)
}

func newHost(link netlink.Link, name string) (*host, error) {
	attrs := link.Attrs()
	if attrs.EncapType != "ether" {
		return nil, fmt.Errorf("%s is not an Ethernet device", command.Quote(name))
	}
	h := &host{
		link: link, name: name, index: attrs.Index, mtu: attrs.MTU, queues: max(attrs.NumRxQueues, 1),
		up: attrs.RawFlags&unix.IFF_UP != 0, carrier: attrs.RawFlags&unix.IFF_LOWER_UP != 0,
	}
	copy(h.mac[:], attrs.HardwareAddr)
	if attrs.Xdp != nil {
		h.program, h.native = attrs.Xdp.ProgId, attrs.Xdp.AttachMode == nl.XDP_ATTACHED_DRV
	}
	// Netlink gives the queues that a device could have. A driver that can use fewer says so here.
	err := withEthtool(func(e *ethtool.Ethtool) {
		if channels, err := e.GetChannels(name); err == nil {
			h.queues = max(int(channels.RxCount+channels.CombinedCount), 1)
		}
	})
	return h, err
}

func withEthtool(use func(*ethtool.Ethtool)) error {
	e, err := ethtool.NewEthtool()
	if err != nil {
		return fmt.Errorf("cannot ask about devices: %w", err)
	}
	defer e.Close()
	use(e)
	return nil
}

// virtual reports whether the device's packets can come straight from a stack on this machine,
// which leaves checksums for hardware that they never meet.
func (h *host) virtual() bool {
	driver, _ := ethtool.DriverName(h.name) // a device that will not say is judged by its type alone
	return h.link.Type() != "device" || slices.Contains([]string{"virtio_net", "vif", "hv_netvsc"}, driver)
}

// peer returns the other end of a veth, which may be in another network namespace.
func (h *host) peer() (netlink.Link, error) {
	attrs := h.link.Attrs()
	request, message := nl.NewNetlinkRequest(unix.RTM_GETLINK, unix.NLM_F_ACK), nl.NewIfInfomsg(unix.AF_UNSPEC)
	message.Index = int32(attrs.ParentIndex)
	request.AddData(message)
	if attrs.NetNsID >= 0 {
		request.AddData(nl.NewRtAttr(unix.IFLA_TARGET_NETNSID, nl.Uint32Attr(uint32(attrs.NetNsID))))
	}
	answers, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if len(answers) == 0 {
		return nil, cmp.Or(err, errors.New("the veth has no peer"))
	}
	return netlink.LinkDeserialize(nil, answers[0])
}

func (h *host) veth() bool  { return h.link.Type() == "veth" }
func (h *host) jumbo() bool { return h.mtu > bpf.PlainMTU }

// offloadsOn returns those of the named offloads that are on, by whether they can be switched off.
// A virtual device's make no difference to what it is given.
func (h *host) offloadsOn(names ...string) (changeable, fixed []string) {
	_ = withEthtool(func(e *ethtool.Ethtool) {
		features, _ := e.FeaturesWithState(h.name) // a driver that lists none has none on
		for _, name := range names {
			if f := features[name]; !f.Active || h.link.Type() != "device" {
				continue
			} else if f.Available {
				changeable = append(changeable, name)
			} else {
				fixed = append(fixed, name)
			}
		}
	})
	return changeable, fixed
}
