// Package vxlan is VXLAN tunnels (RFC 7348), which carry Ethernet frames to one peer.
package vxlan

import (
	"encoding/binary"
	"errors"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/nodes/tunnel"
	"weft/vector"
)

const (
	kind      = "vxlan"
	usualPort = 4789
	maxVNI    = 1<<24 - 1
)

// Feature returns the feature. It must be listed after [tunnel.Feature].
func Feature() control.Feature {
	return control.Feature{Name: "VXLAN", Last: true, Build: build, Commands: []control.Command{{
		Syntax: "create vxlan tunnel src <src:address> dst <dst:address> vni <vni:number> " +
			"[dst_port <port:number>] [encap-vrf-id <table:number>] [zero-checksum] [name <name:interface>]",
		Help:   "Create an interface whose frames go to a peer in VXLAN. By default it is named vxlan0, vxlan1 and so on, and both ends use port 4789.",
		Change: create,
	}, {
		Syntax: "show vxlan tunnel",
		Help:   "Like `show tunnels`, for those of VXLAN.",
		Run:    func(c *control.Call, _ *command.Args) (command.Result, error) { return tunnel.Show(c, kind), nil },
	}}}
}

func create(tx *control.Tx, a *command.Args) error {
	vni, err := a.Get("vni").Within(0, maxVNI)
	port, six := usualPort, a.Get("src").Addr().Is6()
	if given := a.Get("port"); given != nil && err == nil {
		port, err = given.Within(1, 65535)
	}
	if err != nil {
		return err
	} else if a.Has("zero-checksum") && !six {
		return errors.New("zero-checksum is for IPv6; over IPv4, checksums are never sent and always optional")
	}
	return tunnel.Create(tx, a, settings{vni: uint32(vni), port: uint16(port), zeroChecksum: a.Has("zero-checksum")})
}

// settings is a [tunnel.Protocol].
type settings struct {
	vni          uint32
	port         uint16
	zeroChecksum bool // over IPv6 too (RFC 6935)
}

func (settings) Kind() string { return kind }

func (s settings) Options(table vector.VRF) string {
	words := " " + s.label()
	if table != 0 {
		words += fmt.Sprint(" encap-vrf-id ", table)
	}
	if s.zeroChecksum {
		words += " zero-checksum"
	}
	return words
}

func (s settings) label() string {
	if s.port == usualPort {
		return fmt.Sprint("vni ", s.vni)
	}
	return fmt.Sprint("vni ", s.vni, " dst_port ", s.port)
}

func (s settings) Format() tunnel.Format {
	h := header{flagsAt: hasVNI}
	binary.BigEndian.PutUint16(h[2:], s.port)
	binary.BigEndian.PutUint32(h[vniAt:], s.vni<<8)
	return tunnel.Format{Proto: vector.ProtoUDP, Port: s.port, Header: h[:], Frames: true, Service: s.port, ID: s.vni, Label: s.label()}
}

func build(b *control.Build) error {
	k := tunnel.Running(b.Running, kind)
	if k == nil {
		return nil
	}
	k.AddEncap(b.Graph, tunnel.Wrapper{Help: "Puts frames into VXLAN.", Hashed: true, Finish: finish, Sieve: sieveEncap})
	for _, v := range ip.Versions() {
		k.AddInput(b.Graph, v, ip.RankVXLAN, inputSpec(k, v))
		if track.Need(b).Routed && k.Over(v) {
			spec := oneFlowSpec(k, v)
			b.Graph.Add(spec)
			b.Graph.Join(v.Received(), ip.RankTunnelFlow, spec.Name)
		}
	}
	return nil
}
