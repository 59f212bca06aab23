// Package l2 is what the ports of bridges and cross-connects have in common: they take frames for
// any MAC, and none of their frames is routed.
package l2

import (
	"fmt"
	"math"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/checksum"
	"weft/nodes/iface"
	"weft/vector"
)

// Switch is implemented by the settings of a feature that takes interfaces as its ports.
type Switch interface {
	// User's method gives a port up.
	iface.User
	// Role says what an interface is to the feature, as in "a port of bridge domain 1", or returns "".
	Role(*control.Config, vector.Interface) string
}

// Feature returns the feature. It builds after those that set [iface.Link.Switch].
func Feature() control.Feature {
	return control.Feature{
		Name:  "Layer 2 ports",
		Build: build,
		Commands: []control.Command{{
			Syntax: "set interface l3 <interface>",
			Help:   "Take an interface out of its bridge domain or cross-connect, to be routed again.",
			Change: release,
		}},
	}
}

func owner(c *control.Config, id vector.Interface) (s Switch, role string) {
	for part := range c.All() {
		if s, ok := part.(Switch); ok && s.Role(c, id) != "" {
			return s, s.Role(c, id)
		}
	}
	return nil, ""
}

// Vacant says why an interface cannot become a port, if it is one already.
func Vacant(c *control.Config, i *iface.Interface) error {
	if s, role := owner(c, i.ID); s != nil {
		return fmt.Errorf("%s is %s; first free it with `set interface l3 %[1]s`", i.Name, role)
	}
	return nil
}

func release(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	if s, _ := owner(tx.Config, i.ID); s != nil {
		return s.ForgetInterface(tx, i)
	}
	return nil
}

// Longest returns the longest frame that may be switched out of a link, which allows for a tag. A
// tunnel with no MTU of the user's takes any, since it can fragment and a switch cannot.
func Longest(l *iface.Link) uint32 {
	if l.Virtual() && l.Lower == nil && l.Interface.MTU == 0 {
		return math.MaxUint32
	}
	return uint32(l.MTU) + vector.EthernetLen + vector.TagLen
}

func build(b *control.Build) error {
	var uses mentions
	for _, link := range iface.Running(b.Running).All {
		if link.Switch == 0 {
			continue
		} else if uses == nil {
			uses = findRoutedUses(b)
		}
		if why := unfit(link, uses[link.Name]); why != "" {
			_, role := owner(b.Config, link.ID)
			return fmt.Errorf("%s cannot be %s: %s", link.Name, role, why)
		}
		link.OpenFilter()
	}
	checksum.FinishFrames(b)
	return nil
}

func unfit(link *iface.Link, use string) string {
	switch {
	case link.Info.PointToPoint:
		return "it carries only IP packets"
	case link.Monitor:
		return "it is a monitor interface"
	case use != "":
		return "a port's frames are not routed, so `" + use + "` would never take effect"
	}
	return ""
}
