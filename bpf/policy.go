package bpf

import (
	"net/netip"

	"weft/vector"
)

// Policy says which of a device's frames go to Linux. The rest go to the sockets.
type Policy struct {
	// Station is set if Linux is a station on the link. It then gets broadcasts, multicasts and ARP.
	Station bool
	// Lessee, if set, is the MAC of a DHCP client, which may be offered any address.
	Lessee    vector.MAC
	Addresses map[netip.Addr]Owner
	Rules     []Rule
	// Untagging is the index of the device, if its driver keeps VLAN tags apart from the frames and
	// tells a program of them. The program then puts them back.
	Untagging int
}

// Owner says whose an address is.
type Owner uint8

// The owners.
const (
	_         Owner = iota
	Weft            // Linux does not hear ARP for it
	Linux           // Linux gets all that is sent to it
	Elsewhere       // Linux has it on another device, and gets only what a rule names
	everyone        // a broadcast or multicast
)

// Rule names traffic for Linux: a VLAN, a MAC, an EtherType, or else IP packets.
type Rule struct {
	VLAN, EtherType uint16
	MAC             vector.MAC
	// Dst, if it is not set, stands for Linux's addresses and those of groups: for what Linux does not forward.
	Dst      netip.Prefix
	HasProto bool
	Proto    uint8
	// FirstPort and LastPort bound the destination port, unless they are 0.
	FirstPort, LastPort uint16
}

// Leaves reports whether Linux gets anything.
func (p *Policy) Leaves() bool { return p.Station || p.Lessee != vector.MAC{} || len(p.Rules) > 0 }
