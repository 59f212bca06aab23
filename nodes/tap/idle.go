package tap

import (
	"os"
	"slices"

	"github.com/vishvananda/netlink"
)

// addressed reports whether Linux has an address that somebody gave it, on the tap or a device on top.
func (d *Device) addressed() bool {
	if d.gone() || !d.here() {
		return false
	}
	links, errLinks := netlink.LinkList()
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	return errLinks != nil || err != nil || slices.ContainsFunc(addresses, func(a netlink.Addr) bool {
		return (a.IP.To4() != nil || !a.IP.IsLinkLocalUnicast()) && slices.ContainsFunc(links, func(l netlink.Link) bool {
			on := l.Attrs()
			return on.Index == a.LinkIndex && (on.Index == d.Index || on.ParentIndex == d.Index && on.NetNsID < 0)
		})
	})
}

// rest takes the carrier away. Linux would go on routing by the tap, even if its network is by now on
// another device, so it is told not to. That cannot be done where /proc/sys is read-only.
func (d *Device) rest() {
	d.idle, d.Fresh, d.undo = true, false, map[string][]byte{}
	_ = d.SetCarrier(false) // it may be gone by now
	link, err := netlink.LinkByIndex(d.Index)
	if err != nil {
		return
	}
	for _, version := range []string{"ipv4", "ipv6"} {
		path := "/proc/sys/net/" + version + "/conf/" + link.Attrs().Name + "/ignore_routes_with_linkdown"
		if old, err := os.ReadFile(path); err == nil && os.WriteFile(path, []byte("1"), 0) == nil {
			d.undo[path] = old
		}
	}
}

// resume leaves the carrier to the tap's new user.
func (d *Device) resume() {
	for path, old := range d.undo {
		_ = os.WriteFile(path, old, 0) // it may have been renamed
	}
	d.idle, d.undo = false, nil
}
