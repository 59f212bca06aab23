// Package bpf is the kernel's side of AF_XDP: the XDP program, its maps, and the sockets with their
// rings. The pool's ordinary buffers are the UMEM, so forwarding copies nothing in user space.
package bpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Program is our XDP program for one device. It never changes; [Program.With] makes its successor.
//
// It is attached by netlink, and not by a BPF link, so the device keeps it when the process ends.
// The sockets are then gone, and it drops what they would have got.
type Program struct {
	// ID is what netlink shows of a device that has the program.
	ID uint32

	sockets *ebpf.Map
	code    *ebpf.Program
	readTag int64 // kept for its successors, since finding it means parsing the kernel's BTF
}

// Load loads a program that leaves nothing to Linux, for a device with so many queues.
func Load(queues int) (*Program, error) {
	sockets, err := ebpf.NewMap(&ebpf.MapSpec{
		Name: "weft_sockets", Type: ebpf.XSKMap, KeySize: 4, ValueSize: 4, MaxEntries: uint32(queues),
	})
	return (&Program{sockets: sockets}).load(&Policy{}, err)
}

// With loads a program that has another policy, and the same sockets.
func (p *Program) With(policy *Policy) (*Program, error) {
	sockets, err := p.sockets.Clone()
	return (&Program{sockets: sockets, readTag: p.readTag}).load(policy, err)
}

// load loads the instructions for the program's map, unless there has been an error already.
func (p *Program) load(policy *Policy, err error) (*Program, error) {
	if err == nil {
		err = p.compile(policy)
	}
	if errors.Is(err, unix.EPERM) { // the library's own text blames locked memory
		err = fmt.Errorf("%w; it needs CAP_BPF and CAP_NET_ADMIN", unix.EPERM)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("cannot load the XDP program: %w", err)
	}
	return p, nil
}

func (p *Program) compile(policy *Policy) (err error) {
	s := &source{Policy: policy, sockets: p.sockets}
	defer s.close()
	if err := s.makeMaps(); err != nil {
		return err
	}
	spec := &ebpf.ProgramSpec{Name: "weft", Type: ebpf.XDP, Flags: unix.BPF_F_XDP_HAS_FRAGS}
	if policy.Untagging != 0 {
		if p.readTag == 0 {
			p.readTag = findTagReader()
		}
		s.readTag = p.readTag
	}
	if s.readTag != 0 { // the kernel lends its functions only to a program that is bound to a device, and under the GPL
		spec.Ifindex, spec.License = uint32(policy.Untagging), "Dual MIT/GPL"
		spec.Flags |= unix.BPF_F_XDP_DEV_BOUND_ONLY
	}
	spec.Instructions = s.instructions()
	if p.code, err = ebpf.NewProgram(spec); errors.Is(err, unix.EINVAL) && spec.Flags == unix.BPF_F_XDP_HAS_FRAGS {
		if spec.Flags = 0; policy.Leaves() {
			return fmt.Errorf("sharing a device needs Linux 5.18 or later: %w", err)
		}
		p.code, err = ebpf.NewProgram(spec)
	}
	if err != nil {
		return err
	}
	info, err := p.code.Info()
	if err == nil {
		id, _ := info.ID() // every kernel with AF_XDP has it
		p.ID = uint32(id)
	}
	return err
}

func device(index int) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}
}

// Attach gives the program every packet of a device. It takes the place of an earlier one between two packets.
func (p *Program) Attach(index int) error {
	err := netlink.LinkSetXdpFdWithFlags(device(index), p.code.FD(), unix.XDP_FLAGS_DRV_MODE)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EEXIST) { // the driver has no XDP, or the earlier one does not use it
		err = netlink.LinkSetXdpFdWithFlags(device(index), p.code.FD(), unix.XDP_FLAGS_SKB_MODE)
	}
	return explain("cannot attach the XDP program", err, remedies{
		unix.EBUSY:  "the device has one already",
		unix.EEXIST: "the device, or one above or below it, has one already",
		unix.ERANGE: "the MTU of the device, or of its veth peer, is too large for XDP",
		unix.ENOSPC: "a veth needs as many receive queues as its peer has transmit queues",
		unix.EPERM:  "it needs CAP_NET_ADMIN",
	})
}

// Detach takes a device's program off it.
func Detach(index int, native bool) error {
	mode := unix.XDP_FLAGS_SKB_MODE
	if native {
		mode = unix.XDP_FLAGS_DRV_MODE
	}
	return explain("cannot detach the XDP program", netlink.LinkSetXdpFdWithFlags(device(index), -1, mode),
		remedies{unix.EPERM: "it needs CAP_NET_ADMIN"})
}

// Register sends the packets of the socket's queue to it.
func (p *Program) Register(s *Socket) error {
	return explain("cannot register a socket", p.sockets.Put(uint32(s.queue), uint32(s.fd)), nil)
}

// Close lets go of the program. A device that has it keeps it.
func (p *Program) Close() {
	_ = p.code.Close()
	_ = p.sockets.Close()
}

// remedies says what an error number means to the user, at one step.
type remedies map[unix.Errno]string

func explain(step string, err error, known remedies) error {
	if errno, _ := errors.AsType[unix.Errno](err); known[errno] != "" {
		return fmt.Errorf("%s: %w; %s", step, errno, known[errno])
	} else if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}

// Probe reports whether this process can load the program and open a socket. It touches no device.
func Probe() error {
	p, err := Load(1)
	if err != nil {
		return err
	}
	p.Close()
	fd, err := openSocket()
	if err == nil {
		_ = unix.Close(fd)
	}
	return err
}
