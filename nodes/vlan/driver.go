package vlan

import (
	"fmt"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// maxVLAN is the highest VLAN. 0 marks a priority tag, and 4095 is reserved.
const maxVLAN = 4094

const leastIP6MTU = 1280

// tag is a VLAN tag. The zero value is none.
type tag struct {
	service bool // it is of 802.1ad
	vlan    uint16
}

func (t tag) String() string {
	if t.service {
		return fmt.Sprint("dot1ad ", t.vlan)
	}
	return fmt.Sprint("dot1q ", t.vlan)
}

// tags is all that a sub-interface's frames have on the wire.
type tags struct{ outer, inner tag }

func (t tags) double() bool { return t.inner != tag{} }

func (t tags) String() string {
	if t.double() {
		return fmt.Sprint(t.outer, " inner-", t.inner)
	}
	return t.outer.String()
}

// driver implements [iface.Virtual].
type driver struct {
	iface.NoDevice
	parent string
	trunk  string // the parent, or that one's if it is a sub-interface too
	id     uint32
	tags   tags
}

func (driver) Kind() string             { return "vlan" }
func (driver) Output() dataplane.Target { return dataplane.To("vlan-output") }
func (d driver) Claims() []string       { return []string{fmt.Sprint(d.tags, " on ", d.trunk)} }

func (d driver) Command(string) string {
	own, line := d.tags, fmt.Sprint("create sub-interfaces ", d.parent, " ", d.id)
	if d.parent != d.trunk {
		own = tags{outer: d.tags.inner}
	}
	if own.double() || own.outer.service || uint32(own.outer.vlan) != d.id {
		line += " " + own.String()
	}
	return line
}

func (d driver) Describe(b *control.Build) iface.Info {
	parent := running(b, d.parent)
	most := parent.Info.MaxMTU
	if d.tags.double() { // devices leave room for one tag
		most -= vector.TagLen
	}
	mtu, trunk := min(parent.MTU, most), running(b, d.trunk)
	if _, tunnel := trunk.Driver.(iface.Overlay); tunnel { // and a tunnel for none
		if mtu = min(mtu, trunk.MTU-vector.TagLen); d.tags.double() {
			mtu = min(mtu, trunk.MTU-2*vector.TagLen)
		}
		mtu = max(mtu, min(parent.MTU, leastIP6MTU))
	}
	return iface.Info{
		MAC: parent.MAC, MTU: mtu, MaxMTU: most, Carrier: parent.Usable(), Mode: d.Claims()[0],
		Simulated: parent.Info.Simulated, AnyMAC: parent.Info.AnyMAC, PartialChecksums: parent.Info.PartialChecksums,
	}
}

// running returns the link of a parent, which exists for as long as its sub-interfaces do.
func running(b *control.Build, name string) *iface.Link {
	i, _ := iface.Find(b.Config, name)
	return *iface.Running(b.Running).ByID.At(i.ID)
}
