package afxdp

import (
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/dataplane"
	"weft/nodes/iface"
)

// device is a Linux device with our program and a socket on each of its queues.
type device struct {
	*hold
	host           *host // only builds use it, and the hold
	virtual, jumbo bool
	loaded         *bpf.Program // for the hold's policy
	sockets        []*bpf.Socket
	overhearer     atomic.Pointer[bpf.Overhearer] // once it has been shared
	// filter is a packet socket that receives nothing. Its memberships open the device's MAC filter,
	// and end with the process.
	filter int
	Membership
	cleared atomic.Uint64 // of what the kernel counts as missed

	closing sync.RWMutex // commands may still hold a device that has been closed
}

func (d *device) openFilter() (err error) {
	if d.filter, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0); err != nil {
		return fmt.Errorf("cannot open a packet socket: %w", err)
	}
	return d.Join(d.filter, d.host.index)
}

// SetGuarded says whether the device is to stay closed after a clean stop, even if it is not shared.
func (d *device) SetGuarded(on bool) error {
	d.paired = on
	return nil
}

// follow takes note of the device's new state, and reports whether its sockets still serve it. Its
// index does not tell: another device can be given it, and one that goes to another namespace and
// comes back keeps it.
func (d *device) follow(h *host) bool {
	if h.index != d.index || h.queues != len(d.sockets) || h.jumbo() != d.jumbo || !d.sockets[0].Bound() ||
		h.program != d.program && !d.lent {
		return false
	}
	d.host = h
	return true
}

func (d *device) Info() iface.Info {
	h, xdp, copying := d.host, "generic", "copy"
	if h.native {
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
	if o := d.overhearer.Load(); o != nil {
		missed += o.Missed()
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
	} else if s.Worker == 0 {
		p.overhearer = d.overhearer.Load()
	}
	return p
}

// Close leaves the program on the device, which is then closed to all but what is left to Linux.
func (d *device) Close() {
	d.closing.Lock()
	defer d.closing.Unlock()
	var closed sync.WaitGroup // each waits for the kernel
	for _, s := range d.sockets {
		closed.Go(s.Close)
	}
	closed.Wait()
	d.sockets = nil
	if o := d.overhearer.Swap(nil); o != nil {
		o.Close()
	}
	if d.loaded != nil {
		d.loaded.Close()
	}
	if d.filter >= 0 {
		_ = unix.Close(d.filter)
	}
}

// absent stands in for a device that has gone, or cannot be attached again.
type absent struct {
	last iface.Info
	why  string
	held *hold // if the device is there, and still has our program
}

func (a *absent) Info() iface.Info {
	return iface.Info{MAC: a.last.MAC, MTU: a.last.MTU, MaxMTU: bpf.MaxMTU, Problem: a.why}
}

// SetGuarded is like a device's.
func (a *absent) SetGuarded(on bool) error {
	if a.held != nil {
		a.held.paired = on
	}
	return nil
}

func (*absent) Port(*dataplane.Setup, *iface.Link) iface.Port { return nil }
func (*absent) Close()                                        {}
