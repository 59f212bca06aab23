package tap

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/vector"
)

// MaxMTU is the longest IP packet that a tap carries.
const MaxMTU = 9000

// alias marks the taps that weft has made, and so may delete.
const alias = "made by weft"

// Device is an open tap.
type Device struct {
	queue
	Index int
	// Fresh is set unless an earlier daemon left the tap, with whatever Linux has since set on it.
	Fresh bool

	ours, lasting bool
	// An idle tap is one that nothing uses. undo has the settings that were changed to make it so.
	idle bool
	undo map[string][]byte
}

// CheckName says why Linux would not give a device this name.
func CheckName(name string) error {
	switch {
	case len(name) >= unix.IFNAMSIZ:
		return fmt.Errorf("%q is too long for the name of a Linux device", name)
	case slices.Contains([]string{".", "..", "all", "default"}, name) || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || strings.ContainsRune("/:%", c) }):
		return fmt.Errorf("%q cannot name a Linux device", name)
	}
	return nil
}

// Claim is how a tap is named among the [iface.Driver.Claims] of interfaces.
func Claim(name string) string { return "Linux device " + command.Quote(name) }

func open(b *control.Build, name string) (_ *Device, err error) {
	d := &Device{ours: true, Fresh: true}
	flags, succeeding := uint16(unix.IFF_MULTI_QUEUE), control.Shared[control.Succession](b.Running) != nil
	inUse := false
	if link, err := netlink.LinkByName(name); err == nil {
		old, isTap := link.(*netlink.Tuntap)
		if !isTap || old.Mode != netlink.TUNTAP_MODE_TAP {
			return nil, errors.New("it exists and is not a tap; choose another name")
		}
		if inUse = old.Queues > 0; inUse && !succeeding {
			return nil, errors.New("another program has it open")
		}
		flags, d.ours, d.lasting = uint16(old.Flags)&flags, old.Alias == alias, !old.NonPersist
		d.Fresh = !d.ours && !succeeding
	}
	if d.fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err != nil {
		return nil, fmt.Errorf("cannot open /dev/net/tun: %w", err)
	}
	if err = d.attach(name, flags); err == nil && inUse {
		err = d.park()
	}
	if err != nil {
		_ = unix.Close(d.fd)
		return nil, err
	}
	d.refresh = b.Refresh
	return d, d.watch()
}

func (d *Device) attach(name string, flags uint16) error {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | flags)
	switch err := unix.IoctlIfreq(d.fd, unix.TUNSETIFF, request); {
	case errors.Is(err, unix.EPERM):
		return errors.New("a tap needs CAP_NET_ADMIN")
	case errors.Is(err, unix.EBUSY):
		return errors.New("another program has it open, and it was made without multi_queue")
	case err != nil:
		return err
	}
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	if d.Index = link.Attrs().Index; d.ours && d.Fresh {
		return netlink.LinkSetAlias(link, alias)
	}
	return nil
}

func (d *Device) link() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: d.Index}}
}

// here reports whether the tap is still in our network namespace, where its index means it.
func (d *Device) here() bool {
	fd, err := unix.IoctlRetInt(d.fd, unix.TUNGETDEVNETNS)
	if err != nil {
		return false
	}
	namespace := os.NewFile(uintptr(fd), "namespace")
	defer namespace.Close()
	its, errIts := namespace.Stat()
	ours, errOurs := os.Stat("/proc/thread-self/ns/net")
	return errIts == nil && errOurs == nil && os.SameFile(its, ours)
}

// SetUp does what `ip link set up` does.
func (d *Device) SetUp() error { return netlink.LinkSetUp(d.link()) }

// SetMTU sets the MTU that Linux sees, unless the tap has been moved to another namespace.
func (d *Device) SetMTU(mtu int) error {
	if !d.here() {
		return nil
	}
	return netlink.LinkSetMTU(d.link(), mtu)
}

// SetMAC sets the MAC that Linux uses.
func (d *Device) SetMAC(mac vector.MAC) error { return netlink.LinkSetHardwareAddr(d.link(), mac[:]) }

// SetNeighborless has Linux send without asking for MACs.
func (d *Device) SetNeighborless(on bool) error {
	if on {
		return netlink.LinkSetARPOff(d.link())
	}
	return netlink.LinkSetARPOn(d.link())
}

// SetCarrier tells Linux whether there is a link.
func (d *Device) SetCarrier(on bool) error {
	return unix.IoctlSetPointerInt(d.fd, unix.TUNSETCARRIER, number(on))
}

// SetLasting says whether a tap that weft has made is to outlast the process.
func (d *Device) SetLasting(on bool) error {
	if !d.ours || d.lasting == on {
		return nil
	}
	d.lasting = on
	return unix.IoctlSetInt(d.fd, unix.TUNSETPERSIST, number(on))
}

func number(on bool) int {
	if on {
		return 1
	}
	return 0
}

// gone reports whether somebody has deleted the tap.
func (d *Device) gone() bool {
	request, _ := unix.NewIfreq("") // only a long name fails
	return d.broken.Load() || unix.IoctlIfreq(d.fd, unix.TUNGETIFF, request) != nil
}

func (d *Device) close() { _ = d.file.Close() }
