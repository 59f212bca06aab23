package afxdp

import (
	"github.com/vishvananda/netlink"

	"weft/dataplane/control"
)

// Watch finds an Ethernet device for another kind of driver, which calls it on every build. A change
// to the device asks for a new build, and so does retrySoon, in a moment.
func Watch(b *control.Build, name string) (link netlink.Link, retrySoon func(), err error) {
	w, err := watch(b, name)
	if err != nil {
		return nil, nil, err
	}
	h, err := findHost(name)
	if err != nil {
		return nil, nil, err
	}
	w.found(h)
	return h.link, w.retrySoon, nil
}

// Forwards reports whether Linux may route what arrives on a device.
func Forwards(link netlink.Link) bool { return (&host{name: link.Attrs().Name}).forwards() }
