package afpacket

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/cilium/ebpf"
	bpflink "github.com/cilium/ebpf/link"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// addressesOf returns those that Linux has on a device, but for the link-local one that IPv6 gives every device.
func addressesOf(link netlink.Link) (used []netip.Addr, err error) {
	all, err := whole(func() ([]netlink.Addr, error) { return netlink.AddrList(link, netlink.FAMILY_ALL) })
	for _, a := range all {
		if addr, _ := netip.AddrFromSlice(a.IP); addr.Unmap().Is4() || !addr.IsLinkLocalUnicast() {
			used = append(used, addr.Unmap())
		}
	}
	return used, err
}

// whole repeats a listing that a change has interrupted.
func whole[T any](list func() ([]T, error)) (all []T, err error) {
	for range 10 {
		if all, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return all, err
}

// unused returns an error if Linux would miss the device's traffic.
func unused(link netlink.Link) error {
	attrs := link.Attrs()
	addresses, errAddresses := addressesOf(link)
	links, err := whole(netlink.LinkList)
	if err = errors.Join(errAddresses, err); err != nil {
		return fmt.Errorf("cannot tell whether Linux uses it: %w", err)
	}
	if len(addresses) > 0 {
		return fmt.Errorf("the host has address %v on it, which would stop working; remove that, or share the device through af_xdp", addresses[0])
	}
	for _, other := range links {
		// A veth's peer names it as its parent, and so do the ends of other pairs.
		paired := other.Type() == link.Type() && attrs.ParentIndex == other.Attrs().Index
		switch its := other.Attrs(); {
		case its.Index == attrs.MasterIndex:
			return fmt.Errorf("it is a port of %s, which would lose its traffic; use that instead", its.Name)
		case its.ParentIndex == attrs.Index && its.NetNsID < 0 && !paired:
			return fmt.Errorf("device %s is built on it, and would lose its traffic; delete that first", its.Name)
		}
	}
	return nil
}

// unobstructed returns an error if a program could take traffic round the barrier, and so round the firewall.
func unobstructed(link netlink.Link, filters []netlink.Filter) error {
	attrs := link.Attrs()
	// A kernel without tcx has no such programs, and a process that may not ask cannot add a filter either.
	tcx, err := bpflink.QueryPrograms(bpflink.QueryOptions{Target: attrs.Index, Attach: ebpf.AttachTCXIngress})
	switch {
	case attrs.Xdp != nil && attrs.Xdp.ProgId != 0:
		return fmt.Errorf("XDP program %d would see its traffic first; take that off, with `weft detach` if it is weft's", attrs.Xdp.ProgId)
	case err == nil && len(tcx.Programs) > 0:
		return fmt.Errorf("tcx program %d could pass its traffic to Linux; take that off", tcx.Programs[0].ID)
	case slices.ContainsFunc(filters, func(f netlink.Filter) bool { return f.Attrs().Priority == 1 }):
		return errors.New("it has a tc ingress filter of priority 1, which could pass its traffic to Linux; give that a later one")
	}
	return nil
}

func hasFlag(link netlink.Link, flag uint32) bool { return link.Attrs().RawFlags&flag != 0 }

func hasCarrier(link netlink.Link) bool {
	return hasFlag(link, unix.IFF_UP) && hasFlag(link, unix.IFF_LOWER_UP)
}
