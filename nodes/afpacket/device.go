package afpacket

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/afxdp"
	"weft/nodes/iface"
)

// maxMTU is the longest IP packet that a host interface sends. It receives longer ones too.
const maxMTU = 9216

// device is a Linux device with our barrier, and a socket for each worker.
type device struct {
	link    netlink.Link // as it last was
	barrier barrier
	guarded bool
	afxdp.Membership
	problem   string
	addressed bool // Linux has been given an address on it

	closing sync.RWMutex // commands may still hold a device that has been closed
	sockets []*socket
}

func attach(b *control.Build, link netlink.Link) (_ *device, err error) {
	left, filters, err := barrierOf(link)
	if err = cmp.Or(err, left.vacant(link), unused(link), unobstructed(link, filters)); err != nil {
		return nil, err
	}
	d := &device{link: link, barrier: left}
	undo := func() {
		if left == 0 { // one that was closed stays so
			_ = d.barrier.lower(link) // the first error is the one to report
		}
	}
	// A socket joins a group only on a link that is up, and Linux must not see the traffic meanwhile.
	if err = d.takeLink(); err == nil {
		d.sockets, err = openSockets(link.Attrs().Index, link.Attrs().MTU, b.Engine.Workers())
	}
	if err == nil {
		err = d.claim()
	}
	if err != nil {
		d.Close()
		undo()
		return nil, err
	}
	b.OnAbort(undo)
	b.Log.Info("attached", "device", link.Attrs().Name, "mode", d.Info().Mode)
	return d, nil
}

func (d *device) takeLink() error {
	d.barrier |= owner // so that it is not 0
	if !hasFlag(d.link, unix.IFF_UP) {
		d.barrier |= broughtUp
	}
	if err := d.barrier.raise(d.link); err != nil {
		return err
	} else if err := netlink.LinkSetUp(d.link); err != nil {
		return fmt.Errorf("cannot bring the link up: %w", err)
	}
	return nil
}

// claim marks the barrier as this process's.
func (d *device) claim() error {
	var status unix.Stat_t
	link, err := netlink.LinkByIndex(d.link.Attrs().Index)
	if err = cmp.Or(err, unix.Fstat(d.sockets[0].fd, &status)); err != nil {
		return err
	}
	d.link, d.barrier = link, d.barrier.ownedBy(status.Ino)
	return cmp.Or(d.barrier.raise(link), d.Join(d.sockets[0].fd, d.link.Attrs().Index))
}

// follow takes note of the device's new state, and reports whether the sockets still serve it.
func (d *device) follow(link netlink.Link, log *slog.Logger) bool {
	if !d.sockets[0].boundTo(link.Attrs().Index) {
		return false
	}
	d.link, d.problem = link, ""
	for _, s := range d.sockets {
		s.forgetError()
	}
	used, _ := addressesOf(link) // the next build looks again
	if len(used) > 0 && !d.addressed {
		log.Warn("Linux has been given an address that cannot work, since weft takes all of the device's traffic", "device", link.Attrs().Name, "address", used[0])
	}
	d.addressed = len(used) > 0
	if present, _, err := barrierOf(link); err == nil && present == 0 { // as after `tc qdisc del`
		if err := d.barrier.raise(link); err != nil {
			d.problem = err.Error()
		}
	}
	return true
}

func (d *device) Info() iface.Info {
	attrs := d.link.Attrs()
	mtu := min(attrs.MTU, maxMTU)
	info := iface.Info{
		MTU: mtu, MaxMTU: mtu, Carrier: hasCarrier(d.link) && d.problem == "", Queues: len(d.sockets), Problem: d.problem,
		Mode: "AF_PACKET, " + attrs.Name,
	}
	copy(info.MAC[:], attrs.HardwareAddr)
	return info
}

// SetGuarded implements [iface.Guardable]. A kill leaves the barrier in any case.
func (d *device) SetGuarded(on bool) error {
	d.guarded = on
	return nil
}

// Missed implements [iface.Lossy].
func (d *device) Missed() (missed uint64) {
	d.eachCount(func(s *socket) { missed += s.missed.Load() })
	return missed
}

// ClearMissed implements [iface.Lossy].
func (d *device) ClearMissed() { d.eachCount(func(s *socket) { s.missed.Store(0) }) }

func (d *device) eachCount(use func(*socket)) {
	d.closing.RLock()
	defer d.closing.RUnlock()
	for _, s := range d.sockets {
		s.collectDrops()
		use(s)
	}
}

func (d *device) Port(s *dataplane.Setup, link *iface.Link) iface.Port {
	return port{d.sockets[s.Worker], link.ID}
}

func (d *device) Close() {
	d.closing.Lock()
	defer d.closing.Unlock()
	closeAll(d.sockets)
	d.sockets = nil
}

func closeAll(sockets []*socket) {
	var closed sync.WaitGroup // each waits for the kernel
	for _, s := range sockets {
		closed.Go(s.close)
	}
	closed.Wait()
}
