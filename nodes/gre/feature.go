// Package gre is GRE tunnels (RFC 2784, RFC 2890, RFC 7676), which carry IP packets to one peer.
package gre

import (
	"encoding/binary"
	"fmt"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/tunnel"
	"weft/vector"
)

const kind = "gre"

// Feature returns the feature. It must be listed after [tunnel.Feature].
func Feature() control.Feature {
	return control.Feature{Name: "GRE", Last: true, Build: build, Commands: []control.Command{{
		Syntax: "create gre tunnel src <src:address> dst <dst:address> [key <key:number>] [outer-table-id <table:number>] [name <name:interface>]",
		Help:   "Create an interface whose IP packets go to a peer in GRE. By default it is named gre0, gre1 and so on.",
		Change: create,
	}, {
		Syntax: "show gre tunnel",
		Help:   "Like `show tunnels`, for those of GRE.",
		Run:    func(c *control.Call, _ *command.Args) (command.Result, error) { return tunnel.Show(c, kind), nil },
	}}}
}

func create(tx *control.Tx, a *command.Args) error {
	var s settings
	if key := a.Get("key"); key != nil {
		s = settings{keyed: true, key: key.Low}
	}
	return tunnel.Create(tx, a, s)
}

// settings is a [tunnel.Protocol].
type settings struct {
	keyed bool
	key   uint32
}

func (settings) Kind() string { return kind }

func (s settings) Options(table vector.VRF) (words string) {
	if s.keyed {
		words = fmt.Sprint(" key ", s.key)
	}
	if table != 0 {
		words += fmt.Sprint(" outer-table-id ", table)
	}
	return words
}

func (s settings) Format() tunnel.Format {
	f := tunnel.Format{Proto: protocol, Header: make([]byte, fieldLen), Label: "no key"}
	if s.keyed {
		binary.BigEndian.PutUint16(f.Header, hasKey)
		f.Header = binary.BigEndian.AppendUint32(f.Header, s.key)
		f.Service, f.ID, f.Label = hasKey, s.key, fmt.Sprint("key ", s.key)
	}
	return f
}

func build(b *control.Build) error {
	k := tunnel.Running(b.Running, kind)
	if k == nil {
		return nil
	}
	k.AddEncap(b.Graph, tunnel.Wrapper{Help: "Puts IP packets into GRE.", Finish: finish})
	for _, v := range ip.Versions() {
		k.AddInput(b.Graph, v, ip.RankGRE, inputSpec(k, v))
	}
	return nil
}
