// Package bpf is the kernel's side of AF_XDP: the XDP program, its map, and the sockets with their
// rings. The pool's ordinary buffers are the UMEM, so forwarding copies nothing in user space.
package bpf

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// Program is our XDP program on one device. It stays attached for as long as it is open, and no
// longer: the kernel detaches it when the process ends, however it ends. The collector would close
// it too, so it must be kept.
type Program struct {
	// Native is false if the driver has no XDP of its own, and the kernel's slower one is used.
	Native bool

	sockets *ebpf.Map
	code    *ebpf.Program
	link    link.Link
}

// instructions is the whole program:
//
//	return bpf_redirect_map(&sockets, ctx->rx_queue_index, XDP_DROP);
//
// A queue that has no socket drops, rather than let packets pass the firewall through Linux.
func instructions(sockets *ebpf.Map) asm.Instructions {
	const rxQueueIndex, xdpDrop = 16, 1 // from struct xdp_md and enum xdp_action
	return asm.Instructions{
		asm.LoadMem(asm.R2, asm.R1, rxQueueIndex, asm.Word),
		asm.LoadMapPtr(asm.R1, sockets.FD()),
		asm.Mov.Imm(asm.R3, xdpDrop),
		asm.FnRedirectMap.Call(),
		asm.Return(),
	}
}

// Load loads the program, for a device with so many queues.
func Load(queues int) (p *Program, err error) {
	p = &Program{}
	p.sockets, err = ebpf.NewMap(&ebpf.MapSpec{
		Name: "weft_sockets", Type: ebpf.XSKMap, KeySize: 4, ValueSize: 4, MaxEntries: uint32(queues),
	})
	return p.load(err)
}

// load loads the instructions for the program's map, unless there has been an error already.
func (p *Program) load(err error) (*Program, error) {
	if err == nil {
		p.code, err = ebpf.NewProgram(&ebpf.ProgramSpec{Name: "weft", Type: ebpf.XDP, Instructions: instructions(p.sockets)})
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

// Attach gives the program every packet of a device.
func (p *Program) Attach(device int) (err error) {
	p.link, err = link.AttachXDP(link.XDPOptions{Program: p.code, Interface: device, Flags: link.XDPDriverMode})
	if p.Native = err == nil; errors.Is(err, unix.EOPNOTSUPP) {
		p.link, err = link.AttachXDP(link.XDPOptions{Program: p.code, Interface: device, Flags: link.XDPGenericMode})
	}
	return explain("cannot attach the XDP program", err, remedies{
		unix.EBUSY:  "the device has one already, perhaps another weft's",
		unix.EEXIST: "the device has one already, perhaps another weft's",
		unix.ERANGE: "the MTU of the device, or of its veth peer, is too large for XDP",
		unix.ENOSPC: "a veth needs as many receive queues as its peer has transmit queues",
		unix.EPERM:  "it needs CAP_NET_ADMIN",
	})
}

// Attached reports whether the program is still on a device, which it is not once that is deleted.
func (p *Program) Attached() bool {
	info, err := p.link.Info()
	return err == nil && info.XDP().Ifindex != 0
}

// Register sends the packets of the socket's queue to it.
func (p *Program) Register(s *Socket) error {
	return explain("cannot register a socket", p.sockets.Put(uint32(s.queue), uint32(s.fd)), nil)
}

// Close detaches and unloads the program.
func (p *Program) Close() {
	if p.link != nil {
		_ = p.link.Close()
	}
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
