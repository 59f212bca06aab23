package afxdp

import (
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Offer describes an attached device to a daemon that may take it over.
type Offer struct {
	Name            string
	Index, RingSize int
	Jumbo, Leased   bool
	Cleared         uint64
	// FDs is the map of sockets, and the socket of each queue.
	FDs []int
}

// Loans is the buffers that the kernel has, by Linux device and queue.
type Loans map[string][]bpf.Loan

// Buffers returns all of them.
func (l Loans) Buffers() (all []vector.Buffer) {
	for _, loans := range l {
		for _, loan := range loans {
			all = append(all, loan.Buffers...)
		}
	}
	return all
}

func attached(running *control.Running) iter.Seq[*device] {
	return func(yield func(*device) bool) {
		for _, link := range iface.Running(running).All {
			if d, ok := link.Device.(*device); ok && !yield(d) {
				return
			}
		}
	}
}

// Offers describes a system's devices. The descriptors stay theirs.
func Offers(running *control.Running) (offers []Offer) {
	for d := range attached(running) {
		o := Offer{d.host.name, d.index, d.sockets[0].RingSize(), d.jumbo, d.leased, d.cleared.Load(), []int{d.loaded.FD()}}
		for _, s := range d.sockets {
			o.FDs = append(o.FDs, s.FD())
		}
		offers = append(offers, o)
	}
	return offers
}

// Lent returns the loans of some devices of a system whose workers are stopped.
func Lent(running *control.Running, names []string) Loans {
	loans := Loans{}
	for d := range attached(running) {
		for _, s := range d.sockets {
			if slices.Contains(names, d.host.name) {
				loans[d.host.name] = append(loans[d.host.name], s.Loan())
			}
		}
	}
	return loans
}

// Disown makes closing some devices leave them as they are, since another daemon now has them.
func Disown(running *control.Running, names []string) {
	for d := range attached(running) {
		if slices.Contains(names, d.host.name) {
			d.lent = true
			for _, s := range d.sockets {
				s.Disown()
			}
		}
	}
}

// Inheritance is the devices that another daemon offers. A build with which it is shared takes
// those that it needs, in place of attaching them. Builds and its methods must not run at once.
type Inheritance struct {
	offers map[string]Offer
	taken  map[*device]Offer
}

// NewInheritance keeps the descriptors of the offers.
func NewInheritance(offers []Offer) *Inheritance {
	h := &Inheritance{offers: map[string]Offer{}, taken: map[*device]Offer{}}
	for _, o := range offers {
		h.offers[o.Name] = o
	}
	return h
}

// Inherits implements [iface.Heir].
func (driver) Inherits() {}

// take returns nil if the device is not on offer.
func (h *Inheritance) take(b *control.Build, host *host) (*device, error) {
	o, offered := h.offers[host.name]
	if !offered {
		return nil, nil
	}
	held, ours := holdOf(host)
	if !ours || o.Index != host.index || o.Jumbo != host.jumbo() || len(o.FDs) != 1+host.queues {
		return nil, fmt.Errorf("%s has changed since the running daemon attached it; try again", host.name)
	}
	delete(h.offers, host.name)
	held.lent, held.leased = true, o.Leased
	d := newDevice(host, held)
	if err := d.inherit(o, b.Engine.Pool()); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s: %w", host.name, err)
	}
	h.taken[d] = o
	return d, nil
}

func (d *device) inherit(o Offer, pool *vector.Pool) (err error) {
	d.cleared.Store(o.Cleared)
	d.loaded, err = bpf.InheritProgram(o.FDs[0])
	for queue, fd := range o.FDs[1:] {
		if err != nil {
			_ = unix.Close(fd)
			continue
		}
		var s *bpf.Socket
		if s, err = bpf.InheritSocket(fd, bpf.SocketOptions{Queue: queue, RingSize: o.RingSize, Pool: pool, Jumbo: o.Jumbo}); err == nil {
			d.sockets = append(d.sockets, s)
		}
	}
	if err != nil {
		return err
	}
	return d.openFilter()
}

// Settle declines the devices that no build has taken, and names those in use.
func (h *Inheritance) Settle(running *control.Running) (names []string) {
	for _, o := range h.offers {
		for _, fd := range o.FDs {
			_ = unix.Close(fd)
		}
	}
	clear(h.offers)
	inUse := slices.Collect(attached(running))
	maps.DeleteFunc(h.taken, func(d *device, _ Offer) bool { return !slices.Contains(inUse, d) })
	for _, o := range h.taken {
		names = append(names, o.Name)
	}
	return names
}

// Adopt readies the devices for the workers, once the other daemon's have stopped. That daemon can still go on.
func (h *Inheritance) Adopt(loans Loans) error {
	for d, o := range h.taken {
		if len(loans[o.Name]) != len(d.sockets) {
			return fmt.Errorf("%s: the buffers of its queues were not handed over", o.Name)
		}
		for queue, s := range d.sockets {
			if err := s.Adopt(loans[o.Name][queue]); err != nil {
				return fmt.Errorf("%s: %w", o.Name, err)
			}
		}
	}
	return nil
}

// Own makes the devices this daemon's for good.
func (h *Inheritance) Own(log *slog.Logger) {
	for d, o := range h.taken {
		d.lent = false
		if err := d.renew(); err != nil {
			log.Warn("the earlier daemon's XDP program stays", "device", o.Name, "cause", err)
		}
		log.Info("took over", "device", o.Name, "mode", d.Info().Mode)
	}
	clear(h.taken)
}
