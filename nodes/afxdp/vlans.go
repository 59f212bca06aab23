package afxdp

import (
	"fmt"
	"slices"

	"weft/bpf"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// subInterfaces returns a sub-interface for each outer VLAN that weft uses on an interface.
func subInterfaces(r *control.Running, trunk *iface.Link) map[uint16]string {
	names := map[uint16]string{}
	for _, link := range iface.Running(r).All {
		if link.Lower != nil && link.Lower.ID == trunk.ID {
			var standard string
			var vlan uint16
			if _, err := fmt.Sscan(link.Driver.Claims()[0], &standard, &vlan); err == nil { // as in "dot1q 7 on lan"
				names[vlan] = link.Name
			}
		}
	}
	return names
}

// divideVLANs refuses a configuration that gives a VLAN to both. Linux cannot take one that weft has.
func (d *device) divideVLANs(b *control.Build, link *iface.Link, u *use, chosen []rule) error {
	now, before := subInterfaces(b.Running, link), subInterfaces(b.Previous, link)
	for _, r := range chosen {
		if name := now[r.VLAN]; name != "" {
			return fmt.Errorf("VLAN %d cannot both be left to Linux and belong to %s", r.VLAN, name)
		}
	}
	u.uppers = slices.DeleteFunc(u.uppers, func(r bpf.Rule) bool {
		return before[r.VLAN] != "" && now[r.VLAN] != "" && !slices.Contains(d.policy.Rules, r)
	})
	for _, r := range u.uppers {
		if name := now[r.VLAN]; name != "" && b.Config != b.Previous.Config {
			return fmt.Errorf("%s would cut off the device that Linux has for VLAN %d on %s", name, r.VLAN, d.host.name)
		}
	}
	return nil
}
