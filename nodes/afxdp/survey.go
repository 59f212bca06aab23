package afxdp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/bpf"
	"weft/vector"
)

// survey is what Linux has in this network namespace.
type survey struct {
	stations  []netlink.Neigh // the further MACs that each device receives
	links     []netlink.Link
	addresses []netlink.Addr
}

func takeSurvey() (s *survey, err error) {
	s = &survey{}
	for range 10 {
		var errs [3]error
		s.stations, errs[0] = netlink.NeighList(0, unix.AF_BRIDGE) // first, so that a local device's MAC is known to be that
		s.links, errs[1] = netlink.LinkList()
		s.addresses, errs[2] = netlink.AddrList(nil, netlink.FAMILY_ALL)
		if err = errors.Join(errs[:]...); err == nil {
			return s, nil
		} else if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return nil, fmt.Errorf("cannot list Linux's devices and addresses: %w", err)
}

// use is what Linux does with one device.
type use struct {
	// addresses are those of the device and of its macvlans, with their broadcast addresses.
	addresses, linkLocal []netip.Addr
	loopback, elsewhere  []netip.Addr
	leased               bool       // an IPv4 address has a lifetime
	uppers               []bpf.Rule // VLAN devices, and the MACs of containers and virtual machines
}

func (s *survey) useOf(h *host) *use {
	u, onLink, loopback := &use{}, []int{h.index}, 0
	local := []string{h.link.Attrs().HardwareAddr.String()}
	for _, link := range s.links {
		attrs := link.Attrs()
		if attrs.Flags&net.FlagLoopback != 0 {
			loopback = attrs.Index
		} else if attrs.ParentIndex != h.index || attrs.NetNsID >= 0 {
			continue
		} else if vlan, ok := link.(*netlink.Vlan); ok && vlan.VlanId != 0 {
			u.uppers, local = append(u.uppers, bpf.Rule{VLAN: uint16(vlan.VlanId)}), append(local, attrs.HardwareAddr.String())
		} else if kind := link.Type(); (kind == "macvlan" || kind == "ipvlan") && attrs.MasterIndex == 0 {
			// These go by address, or Linux would forward whatever is sent to their MACs.
			onLink, local = append(onLink, attrs.Index), append(local, attrs.HardwareAddr.String())
		}
	}
	for _, n := range s.stations {
		if n.LinkIndex == h.index && n.Flags&netlink.NTF_SELF != 0 && n.State == netlink.NUD_PERMANENT && len(n.HardwareAddr) == len(vector.MAC{}) {
			if mac := vector.MAC(n.HardwareAddr); !mac.Group() && mac != (vector.MAC{}) && !slices.Contains(local, n.HardwareAddr.String()) {
				u.uppers = append(u.uppers, bpf.Rule{MAC: mac})
			}
		}
	}
	for _, a := range s.addresses {
		u.add(a, slices.Contains(onLink, a.LinkIndex), a.LinkIndex == loopback)
	}
	return u
}

func (u *use) add(a netlink.Addr, onLink, onLoopback bool) {
	addr, _ := netip.AddrFromSlice(a.IP)
	addr = addr.Unmap()
	switch linkLocal := addr.Is6() && addr.IsLinkLocalUnicast(); {
	case addr.IsLoopback(), linkLocal && !onLink:
	case linkLocal:
		u.linkLocal = append(u.linkLocal, addr)
	case onLoopback:
		u.loopback = append(u.loopback, addr)
	case !onLink:
		u.elsewhere = append(u.elsewhere, addr)
	default:
		u.addresses = append(u.addresses, addr)
		u.leased = u.leased || addr.Is4() && a.Flags&unix.IFA_F_PERMANENT == 0
		if ones, bits := a.Mask.Size(); bits == 32 && ones <= 30 {
			broadcast := addr.As4()
			for i, mask := range a.Mask {
				broadcast[i] |= ^mask
			}
			u.addresses = append(u.addresses, netip.AddrFrom4(broadcast))
		}
	}
}

// policy leaves Linux what it uses, and what the rules name.
func (u *use) policy(h *host, rules []rule) bpf.Policy {
	p := bpf.Policy{Station: len(u.addresses) > 0, Rules: slices.Clone(u.uppers), Addresses: map[netip.Addr]bpf.Owner{}}
	for _, r := range rules {
		if p.Station = p.Station || r.host; !r.host {
			p.Rules = append(p.Rules, r.Rule)
		}
	}
	p.Station = p.Station || slices.ContainsFunc(p.Rules, func(r bpf.Rule) bool { return r.MAC != vector.MAC{} })
	give := func(owner bpf.Owner, lists ...[]netip.Addr) {
		for _, addr := range slices.Concat(lists...) {
			p.Addresses[addr] = owner
		}
	}
	if slices.ContainsFunc(p.Rules, func(r bpf.Rule) bool { return r.HasProto && !r.Dst.IsValid() }) {
		give(bpf.Elsewhere, u.linkLocal, u.loopback, u.elsewhere)
	}
	if p.Station {
		give(bpf.Linux, u.addresses, u.linkLocal, u.loopback)
		p.Lessee = h.mac
	}
	if h.veth() {
		p.Untagging = h.index
	}
	return p
}

// addressed reports whether Linux has an address on the device, or may have.
func (h *host) addressed() bool {
	s, err := takeSurvey()
	return err != nil || len(s.useOf(h).addresses) > 0
}
