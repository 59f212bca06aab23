// Package vlan is 802.1Q and QinQ sub-interfaces. Their frames lose their tags on the way in, so
// that no other node knows of them.
package vlan

import (
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "VLANs",
		Settings: settings{},
		Build:    build,
		Commands: []control.Command{{
			Syntax: "create sub-interfaces <interface> <id:range> [(dot1q | dot1ad) [<vlan:number>]] [inner-dot1q <inner-vlan:number>] [exact-match]",
			Help:   "Create INTERFACE.ID for the frames with a tag, or with two. The VLAN is ID unless it is given.",
			Change: create,
		}, {
			Syntax: "delete sub-interfaces <interface> <id:range>",
			Help:   "Delete those sub-interfaces of an interface whose IDs are in a range.",
			Change: deleteRange,
		}},
	}
}

// member is a running sub-interface.
type member struct {
	*iface.Link
	tags tags
}

func build(b *control.Build) error {
	var members []member
	for _, link := range iface.Running(b.Running).All {
		sub, ok := link.Driver.(driver)
		if !ok {
			continue
		}
		if link.Lower = running(b, sub.trunk); link.Lower.Info.PointToPoint {
			return errNoEthernet(sub.trunk)
		}
		if link.MAC != link.Lower.MAC || link.Monitor {
			link.OpenFilter()
		}
		link.Info.Simulated = link.Lower.Info.Simulated // a loopback has found out only now
		members = append(members, member{link, sub.tags})
	}
	if len(members) > 0 {
		b.Graph.Add(inputSpec(members))
		b.Graph.Join(iface.Arriving(), iface.RankVLAN, "vlan-input")
		b.Graph.Add(outputSpec(b.Graph, members))
	}
	return nil
}
