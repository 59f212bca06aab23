package afxdp

import (
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// device is a Linux device with our program and a socket on each of its queues.
type device struct {
	host      *host // only builds use it
	virtual   bool
	broughtUp bool
	program   *bpf.Program
	sockets   []*bpf.Socket
	// filter is a packet socket that receives nothing. Its memberships open the device's MAC filter,
	// and end with the process.
	filter      int
	promiscuous bool
	cleared     atomic.Uint64 // of what the kernel counts as missed

	closing sync.RWMutex // commands may still hold a device that has been closed
}

// ringSize shares a budget of buffers among a device's queues.
func ringSize(queues int) int { return min(max(8192>>bits.Len(uint(queues-1)), 256), 2048) }

func attach(b *control.Build, h *host) (*device, error) {
	for _, f := range examineDevice(h) {
		if f.Level == Stops {
			return nil, fmt.Errorf("%s; mend it with: %s", f.Detail, f.Remedy)
		}
	}
	if inheritance := control.Shared[Inheritance](b.Running); inheritance != nil {
		if d, err := inheritance.take(b, h); d != nil || err != nil {
			return d, err
		}
	}
	// Whatever is already attached has taken its buffers; leave as many again for packets on their way.
	pool := b.Engine.Pool()
	if need, free := 2*h.queues*ringSize(h.queues), pool.Usage()[0].Free; need > free {
		return nil, fmt.Errorf("%s needs %d buffers and %d are free; raise --buffers", h.name, need, free)
	}
	d := &device{host: h, virtual: h.virtual(), filter: -1}
	if err := d.setUp(pool); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s: %w", h.name, err)
	}
	b.Log.Info("attached", "device", h.name, "mode", d.Info().Mode)
	return d, nil
}

func (d *device) setUp(pool *vector.Pool) (err error) {
	h := d.host
	if d.program, err = bpf.Load(h.queues); err != nil {
		return err
	}
	if err := d.program.Attach(h.index); err != nil {
		return err
	}
	if !h.up { // after the program, so that Linux sees none of the traffic
		if err := netlink.LinkSetUp(h.link); err != nil {
			return fmt.Errorf("cannot bring the link up: %w", err)
		}
		d.broughtUp = true
		if d.host, err = findHost(h.name); err != nil {
			d.host = h
			return err
		}
	}
	options := bpf.SocketOptions{Device: h.index, RingSize: ringSize(h.queues), Pool: pool}
	for options.Queue = range h.queues {
		s, err := bpf.Bind(options)
		if err != nil {
			return fmt.Errorf("queue %d: %w", options.Queue, err)
		}
		d.sockets = append(d.sockets, s)
		options.Sibling = d.sockets[0]
		if err := d.program.Register(s); err != nil {
			return err
		}
	}
	return d.openFilter()
}

func (d *device) openFilter() (err error) {
	if d.filter, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
		return fmt.Errorf("cannot open a packet socket: %w", err)
	}
	return d.join(unix.PACKET_ADD_MEMBERSHIP, unix.PACKET_MR_ALLMULTI) // for neighbour discovery
}

func (d *device) join(action int, mode uint16) error {
	return unix.SetsockoptPacketMreq(d.filter, unix.SOL_PACKET, action, &unix.PacketMreq{Ifindex: int32(d.host.index), Type: mode})
}

// SetPromiscuous implements [iface.Filtering].
func (d *device) SetPromiscuous(on bool) error {
	if on == d.promiscuous {
		return nil
	}
	action := unix.PACKET_DROP_MEMBERSHIP
	if d.promiscuous = on; on {
		action = unix.PACKET_ADD_MEMBERSHIP
	}
	return d.join(action, unix.PACKET_MR_PROMISC)
}

// follow takes note of the device's new state, and reports whether its sockets still serve it.
func (d *device) follow(h *host) bool {
	if h.index != d.host.index || h.queues != len(d.sockets) || !d.present() {
		return false
	}
	d.host = h
	return true
}

// present reports whether the device that we took is still here. Its index does not tell: another
// device can be given it, and one that goes to another namespace and comes back keeps it.
func (d *device) present() bool {
	return d.program.Attached() && (len(d.sockets) == 0 || d.sockets[0].Bound())
}

func (d *device) Info() iface.Info {
	h, xdp, copying := d.host, "generic", "copy"
	if d.program.Native {
		xdp = "native"
	}
	if d.sockets[0].ZeroCopy() {
		copying = "zero-copy"
	}
	mtu := min(h.mtu, bpf.MaxMTU)
	return iface.Info{
		MAC: h.mac, MTU: mtu, MaxMTU: mtu, Carrier: h.up && h.carrier, Queues: h.queues, PartialChecksums: d.virtual,
		Mode: fmt.Sprintf("%s, %s XDP, %d-queue %s", copying, xdp, h.queues, h.name),
	}
}

// Missed implements [iface.Lossy].
func (d *device) Missed() uint64 {
	cleared := d.cleared.Load()
	return max(d.missedEver(), cleared) - cleared // a closed device has no counts
}

// ClearMissed implements [iface.Lossy].
func (d *device) ClearMissed() { d.cleared.Store(d.missedEver()) }

func (d *device) missedEver() (missed uint64) {
	d.closing.RLock()
	defer d.closing.RUnlock()
	for _, s := range d.sockets {
		missed += s.Missed()
	}
	return missed
}

// Port deals the queues out among the workers. Each worker sends by the first of its own.
func (d *device) Port(s *dataplane.Setup, link *iface.Link) iface.Port {
	p := &port{id: link.ID}
	for queue := s.Worker; queue < len(d.sockets); queue += s.Workers {
		p.sockets = append(p.sockets, d.sockets[queue])
	}
	if len(p.sockets) == 0 {
		return nil
	}
	return p
}

func (d *device) Close() {
	d.closing.Lock()
	defer d.closing.Unlock()
	if d.broughtUp && d.present() {
		_ = netlink.LinkSetDown(d.host.link) // it may yet be deleted
	}
	var closed sync.WaitGroup // each waits for the kernel
	for _, s := range d.sockets {
		closed.Go(s.Close)
	}
	closed.Wait()
	d.sockets = nil
	if d.program != nil {
		d.program.Close()
	}
	if d.filter >= 0 {
		_ = unix.Close(d.filter)
	}
}

// absent stands in for a device that has gone, or cannot be attached again.
type absent struct {
	last iface.Info
	why  string
}

func (a *absent) Info() iface.Info {
	return iface.Info{MAC: a.last.MAC, MTU: a.last.MTU, MaxMTU: bpf.MaxMTU, Problem: a.why}
}

func (*absent) Port(*dataplane.Setup, *iface.Link) iface.Port { return nil }
func (*absent) Close()                                        {}
