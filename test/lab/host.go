// Package lab builds small networks out of network namespaces, for the tests and the demo. The
// namespaces have no names, and vanish with the process. It needs root, and no other program.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// Host is a network namespace.
type Host struct {
	*netlink.Handle
	namespace netns.NsHandle
}

// onOwnThread runs do on a thread that ends with it, so that no other code meets its namespace.
func onOwnThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- do()
	}()
	return <-done
}

// NewHost makes a namespace.
func NewHost() (*Host, error) {
	h := &Host{}
	return h, onOwnThread(func() (err error) {
		if h.namespace, err = netns.New(); err != nil {
			return fmt.Errorf("cannot make a network namespace: %w", err)
		}
		return h.prepare()
	})
}

// ThisHost returns the namespace of a process that was started in a new one. It refuses one that is in use.
func ThisHost() (*Host, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, device := range devices {
		if device.Flags&net.FlagUp != 0 {
			return nil, fmt.Errorf("the network namespace is not new: %s is up", device.Name)
		}
	}
	h := &Host{}
	if h.namespace, err = netns.Get(); err != nil {
		return nil, err
	}
	return h, h.Do(h.prepare)
}

// prepare runs in the namespace.
func (h *Host) prepare() (err error) {
	// Addresses are to work at once, without a second's wait for duplicates.
	if err := os.WriteFile("/proc/sys/net/ipv6/conf/default/accept_dad", []byte("0"), 0); err != nil {
		return err
	}
	// A namespace starts with the machine's setting.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("0"), 0); err != nil {
		return err
	}
	if h.Handle, err = netlink.NewHandle(syscall.NETLINK_ROUTE); err != nil {
		return err
	}
	return h.SetLink("lo", true)
}

// Close lets the namespace go.
func (h *Host) Close() error {
	if h.Handle != nil {
		h.Handle.Close()
	}
	return h.namespace.Close()
}

// Do runs a function in the namespace. Sockets that it opens and programs that it starts stay there.
func (h *Host) Do(do func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(h.namespace); err != nil {
			return err
		}
		return do()
	})
}

// Run runs a program in the namespace, and returns all that it printed.
func (h *Host) Run(ctx context.Context, program string, args ...string) (output string, err error) {
	err = h.Do(func() error {
		printed, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
		output = string(printed)
		return err
	})
	return output, err
}

// Dial connects from the namespace.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// DialFrom connects by TCP from one of the host's addresses.
func (h *Host) DialFrom(ctx context.Context, source, address string) (conn net.Conn, err error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	err = h.Do(func() error {
		conn, err = dialer.DialContext(ctx, "tcp", address)
		return err
	})
	return conn, err
}

// Forward makes Linux route IPv4 in the namespace.
func (h *Host) Forward() error {
	return h.Do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
}

// Listen listens for TCP in the namespace.
func (h *Host) Listen(ctx context.Context, address string) (l net.Listener, err error) {
	err = h.Do(func() error {
		l, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
		return err
	})
	return l, err
}

// ListenUDP opens a UDP socket in the namespace.
func (h *Host) ListenUDP(ctx context.Context, address string) (conn net.PacketConn, err error) {
	err = h.Do(func() error {
		conn, err = new(net.ListenConfig).ListenPacket(ctx, "udp", address)
		return err
	})
	return conn, err
}

// SetLink brings a device up or down.
func (h *Host) SetLink(name string, up bool) error {
	link, err := h.LinkByName(name)
	switch {
	case err != nil:
		return err
	case up:
		return h.LinkSetUp(link)
	}
	return h.LinkSetDown(link)
}

// AddAddress gives a device an address, written with the length of its network.
func (h *Host) AddAddress(device, address string) error {
	link, errLink := h.LinkByName(device)
	parsed, err := netlink.ParseAddr(address)
	if err := errors.Join(errLink, err); err != nil {
		return err
	}
	if parsed.IP.To4() == nil {
		parsed.Flags = syscall.IFA_F_NODAD // or it is tentative until the kernel's deferred work has run
	}
	return h.AddrAdd(link, parsed)
}

// Give moves a device to another host.
func (h *Host) Give(device string, other *Host) error {
	link, err := h.LinkByName(device)
	if err != nil {
		return err
	}
	return h.LinkSetNsFd(link, int(other.namespace))
}

// Plug joins a device of this host to eth0 of another by a veth, and brings both up. That host gets
// the addresses, and for each a default route through the first address of its network.
func (h *Host) Plug(device string, other *Host, queues int, addresses ...netip.Prefix) error {
	veth := netlink.NewVeth(netlink.LinkAttrs{Name: device, NumRxQueues: queues, NumTxQueues: queues, TxQLen: -1})
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(other.namespace)
	if err := h.LinkAdd(veth); err != nil {
		return fmt.Errorf("cannot make a veth: %w", err)
	}
	link, err := other.LinkByName("eth0")
	if err := errors.Join(err, h.SetLink(device, true), other.SetLink("eth0", true)); err != nil {
		return err
	}
	for _, p := range addresses {
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: p.Masked().Addr().Next().AsSlice()}
		if err := errors.Join(other.AddAddress("eth0", p.String()), other.RouteAdd(route)); err != nil {
			return fmt.Errorf("cannot give %v to a host: %w", p, err)
		}
	}
	return nil
}
