package afxdp

import (
	"fmt"
	"math/bits"
	"slices"

	"weft/bpf"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// ringSize shares a budget of buffers among a device's queues.
func ringSize(queues int) int { return min(max(8192>>bits.Len(uint(queues-1)), 256), 2048) }

func newDevice(h *host, held *hold) *device {
	return &device{hold: held, host: h, virtual: h.virtual(), jumbo: h.jumbo(), filter: -1}
}

// attach takes a device, which the interface may have held earlier.
func attach(b *control.Build, h *host, earlier *hold) (*device, error) {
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
	held, closed := holdOf(h)
	if earlier != nil {
		held.paired, held.leased = earlier.paired, earlier.leased
	}
	d := newDevice(h, held)
	undo := func() {
		if !closed && earlier == nil && held.program != 0 {
			_, _ = held.release(true) // the first error is the one to report
		}
	}
	if err := d.setUp(pool, closed); err != nil {
		d.Close()
		undo()
		return nil, fmt.Errorf("%s: %w", h.name, err)
	}
	b.OnAbort(undo)
	for _, f := range examineTags(h) {
		b.Log.Warn(f.Detail, "device", h.name, "remedy", f.Remedy)
	}
	b.Log.Info("attached", "device", h.name, "mode", d.Info().Mode)
	return d, nil
}

// setUp leaves a closed device the program that it has, until the build is committed. If the daemon
// that closed it is still running, binding fails.
func (d *device) setUp(pool *vector.Pool, closed bool) error {
	h := d.host
	if err := d.load(); err != nil {
		return err
	}
	if d.noteChanges(h); !closed {
		if err := d.install(d.loaded); err != nil {
			return err
		}
	}
	if err := prepare(h); err != nil { // after the program, so that Linux sees none of the traffic
		return err
	}
	options := bpf.SocketOptions{Device: h.index, RingSize: ringSize(h.queues), Pool: pool, Jumbo: d.jumbo}
	for options.Queue = range h.queues {
		s, err := bpf.Bind(options)
		if err != nil {
			return fmt.Errorf("queue %d: %w", options.Queue, err)
		}
		d.sockets = append(d.sockets, s)
		options.Sibling = d.sockets[0]
		if err := d.loaded.Register(s); err != nil {
			return err
		}
	}
	h, err := findHost(h.name)
	if err != nil {
		return err
	}
	d.host = h
	return d.openFilter()
}

// load makes a first program, which already leaves Linux what it uses.
func (d *device) load() error {
	linux, err := takeSurvey()
	if err != nil {
		return err
	}
	bare, err := bpf.Load(d.host.queues)
	if err != nil {
		return err
	}
	defer bare.Close()
	d.policy = linux.useOf(d.host).policy(d.host, nil)
	d.loaded, err = bare.With(&d.policy)
	return err
}

// heldBy returns nil for what is not our device, or holds none.
func heldBy(d iface.Device) *hold {
	switch d := d.(type) {
	case *device:
		return d.hold
	case *absent:
		return d.held
	}
	return nil
}

// letGo releases the devices that a build no longer holds, once their sockets are closed.
func letGo(b *control.Build) {
	previous, links := iface.Running(b.Previous), iface.Running(b.Running).All
	if previous == nil {
		return
	}
	for _, old := range previous.All {
		held := heldBy(old.Device)
		if held == nil || slices.ContainsFunc(links, func(l *iface.Link) bool {
			h := heldBy(l.Device)
			return h != nil && h.index == held.index
		}) {
			continue
		}
		deleted := !b.Closing && !slices.ContainsFunc(links, func(l *iface.Link) bool { return l.Driver == old.Driver })
		last, name := *held, old.Driver.(driver).host // as it is now, since the commit may unpair it
		b.OnCommit(func() {
			if closed, err := last.release(deleted); err != nil {
				b.Log.Error("cannot give a device back", "device", name, "cause", err)
			} else if closed {
				b.Log.Info("the device stays closed, until a daemon takes it or `weft detach` gives it back", "device", name)
			}
		})
	}
}
