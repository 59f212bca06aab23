package afxdp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"weft/bpf"
	"weft/cli/command"
)

// A device with our program has an alternative name, such as weft-xdp-57.up: the program's number,
// and what to undo when it is given back. That tells a later process whose program it is, which the
// program itself would tell only to one with CAP_SYS_ADMIN.
const markPrefix, broughtUp = "weft-xdp-", "up"

// hold is our program's place on a Linux device. It outlasts the sockets, and may outlast the process.
type hold struct {
	index   int
	program uint32   // that the device has
	changes []string // broughtUp, and the offloads that were switched off
	// lent is set while the device is another daemon's, before or after a takeover.
	lent bool

	policy         bpf.Policy
	paired, leased bool
	contested      []netip.Addr // that both Linux and weft have
}

// holdOf reads a device's marks, and reports whether the program that it has is a weft's.
func holdOf(h *host) (held *hold, ours bool) {
	held = &hold{index: h.index, program: h.program}
	for _, name := range h.marks() {
		words := strings.Split(name, ".")
		held.changes, ours = words[1:], ours || words[0] == fmt.Sprint(markPrefix, h.program)
	}
	return held, ours
}

func (h *host) marks() []string {
	return slices.DeleteFunc(slices.Clone(h.link.Attrs().AltNames), func(name string) bool { return !strings.HasPrefix(name, markPrefix) })
}

// vlanOffloads take a tag off a frame, or drop a frame whose VLAN Linux does not know.
func vlanOffloads() []string {
	return []string{"rx-vlan-hw-parse", "rx-vlan-stag-hw-parse", "rx-vlan-filter", "rx-vlan-stag-filter"}
}

// noteChanges records what [prepare] is about to do.
func (held *hold) noteChanges(h *host) {
	changes, _ := h.offloadsOn(vlanOffloads()...)
	if !h.up {
		changes = append(changes, broughtUp)
	}
	held.changes = slices.Compact(slices.Sorted(slices.Values(append(changes, held.changes...))))
}

func prepare(h *host) error {
	changeable, _ := h.offloadsOn(vlanOffloads()...)
	if err := h.switchOffloads(changeable, false); err != nil {
		return fmt.Errorf("cannot switch VLAN offloads off: %w", err)
	}
	if err := netlink.LinkSetUp(h.link); err != nil {
		return fmt.Errorf("cannot bring the link up: %w", err)
	}
	return nil
}

func (h *host) switchOffloads(names []string, on bool) (failure error) {
	wanted := map[string]bool{}
	for _, name := range vlanOffloads() {
		if slices.Contains(names, name) {
			wanted[name] = on
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	err := withEthtool(func(e *ethtool.Ethtool) { failure = e.Change(h.name, wanted) })
	return cmp.Or(err, failure)
}

// install attaches a program. Its mark comes first, so that no kill leaves it without one.
func (held *hold) install(p *bpf.Program) error {
	h, err := findHostAt(held.index)
	if err != nil {
		return err
	}
	mark := strings.Join(append([]string{fmt.Sprint(markPrefix, p.ID)}, held.changes...), ".")
	if err := netlink.LinkAddAltName(h.link, mark); errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot attach the XDP program: %w; it needs CAP_NET_ADMIN", err)
	} else if err != nil {
		return fmt.Errorf("cannot mark the device: %w", err)
	}
	if err := p.Attach(h.index); err != nil {
		_ = netlink.LinkDelAltName(h.link, mark) // it names no program, and so does no harm
		return err
	}
	held.program = p.ID
	h.unmark()
	return nil
}

func (h *host) unmark() {
	for _, mark := range h.marks() {
		_ = netlink.LinkDelAltName(h.link, mark) // as above
	}
}

// release gives the device back, if it is still ours. Unless that was asked for, it stays closed
// wherever Linux could do something with the traffic.
func (held *hold) release(asked bool) (closed bool, err error) {
	h, err := findHostAt(held.index)
	if gone := err != nil || h.program != 0 && h.program != held.program; gone || held.lent {
		return false, nil
	}
	if !asked && h.program != 0 && (held.policy.Leaves() || held.paired || h.forwards()) {
		return true, nil
	}
	return false, held.giveBack(h)
}

func (held *hold) giveBack(h *host) error {
	if slices.Contains(held.changes, broughtUp) && !h.addressed() { // first, so that Linux sees none of the traffic
		_ = netlink.LinkSetDown(h.link) // it may yet be deleted
	}
	if h.program != 0 {
		if err := bpf.Detach(h.index, h.native); err != nil {
			return err
		}
	}
	h.unmark()
	return h.switchOffloads(held.changes, true)
}

// forwards reports whether Linux may route what arrives on the device, for which it needs no address there.
func (h *host) forwards() bool {
	for i, path := range []string{"ipv4/conf/" + h.name + "/forwarding", "ipv6/conf/all/forwarding", "ipv6/conf/" + h.name + "/force_forwarding"} {
		value, err := os.ReadFile("/proc/sys/net/" + path)
		if lacking := i > 0 && errors.Is(err, fs.ErrNotExist); !lacking && string(value) != "0\n" {
			return true
		}
	}
	return false
}

// Detach gives Linux back a device that a daemon has left closed.
func Detach(name string) error {
	h, err := findHost(name)
	if err != nil {
		return err
	}
	held, ours := holdOf(h)
	switch {
	case ours:
	case h.program != 0:
		return fmt.Errorf("XDP program %d on %s is not weft's, so it stays", h.program, command.Quote(name))
	case len(h.marks()) == 0:
		return nil
	}
	if err = bpf.WhileVacant(h.index, func() error { return held.giveBack(h) }); errors.Is(err, bpf.ErrInUse) {
		return fmt.Errorf("a daemon is using %s; delete its interface there, or stop it first", command.Quote(name))
	} else if err != nil {
		return fmt.Errorf("%s: %w", command.Quote(name), err)
	}
	return nil
}
