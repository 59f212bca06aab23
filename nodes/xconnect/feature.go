// Package xconnect joins interfaces as a wire would.
package xconnect

import (
	"fmt"
	"io"
	"maps"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ethernet"
	"weft/nodes/iface"
	"weft/nodes/l2"
	"weft/nodes/loopback"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Cross-connects",
		Settings: &Settings{peers: map[vector.Interface]vector.Interface{}},
		Build:    build,
		Commands: []control.Command{{
			Syntax: "set interface l2 xconnect <interface> <peer:interface>",
			Help:   "Send every frame that arrives by either interface out of the other.",
			Change: connect,
		}},
	}
}

// Settings is each end's peer.
type Settings struct {
	peers map[vector.Interface]vector.Interface
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.peers)} }

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	written := map[vector.Interface]bool{}
	for _, i := range iface.All(c) {
		if peer, ok := s.peers[i.ID]; ok && !written[peer] {
			fmt.Fprintln(w, "set interface l2 xconnect", i.Name, iface.Name(c, peer))
			written[i.ID] = true
		}
	}
}

// Role implements [l2.Switch].
func (s *Settings) Role(c *control.Config, id vector.Interface) string {
	if peer, ok := s.peers[id]; ok {
		return "cross-connected to " + iface.Name(c, peer)
	}
	return ""
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	peers := control.Edit[*Settings](tx).peers
	delete(peers, peers[i.ID])
	delete(peers, i.ID)
	return nil
}

func connect(tx *control.Tx, a *command.Args) (err error) {
	var ends [2]*iface.Interface
	for i, key := range [...]string{"interface", "peer"} {
		if ends[i], err = iface.Find(tx.Config, a.Text(key)); err != nil {
			return err
		}
	}
	peers := control.Edit[*Settings](tx).peers
	if peers[ends[0].ID] == ends[1].ID { // VPP's configurations give each direction
		return nil
	}
	for _, end := range ends {
		if err := l2.Vacant(tx.Config, end); err != nil {
			return err
		} else if end.Driver.Kind() == loopback.Kind {
			return fmt.Errorf("%s is a loopback, and has no wire to connect", end.Name)
		}
	}
	peers[ends[0].ID], peers[ends[1].ID] = ends[1].ID, ends[0].ID
	return nil
}

func build(b *control.Build) error {
	const ends dataplane.Point = "cross-connected interfaces"
	links, peers := iface.Running(b.Running), control.Read[*Settings](b.Config).peers
	if len(peers) == 0 {
		return nil
	}
	for _, link := range links.All {
		if peers[link.ID] != 0 {
			link.Switch = ethernet.CrossConnected
			b.Graph.Hook(ends, uint32(link.ID), dataplane.Along(link.Leaving(), 0))
		}
	}
	b.Graph.Hook(ethernet.Types, ethernet.CrossConnected, dataplane.To("xconnect"))
	b.Graph.Add(dataplane.Spec{
		Name: "xconnect",
		Help: "Passes frames to the other end of their cross-connect.",
		Edges: []dataplane.Target{
			tooShort: dataplane.Drop("frame too short"),
			tooLong:  dataplane.Drop("frame too long for the port"),
		},
		Dispatch: ends,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n, edges := &node{}, iface.OutputEdges(s)
			for id, peer := range peers {
				*n.exits.At(id) = exit{l2.Longest(*links.ByID.At(peer)), peer, *edges.At(peer)}
			}
			return dataplane.Node{Process: n.process}, nil
		},
	})
	return nil
}

const (
	tooShort dataplane.Edge = iota
	tooLong
)

type exit struct {
	longest uint32
	out     vector.Interface
	edge    dataplane.Edge
}

type node struct{ exits vector.PerInterface[exit] }

func (n *node) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		switch x, length := n.exits.At(b.In[r]), b.End[r]-b.Start[r]; {
		case length < vector.EthernetLen:
		case length+b.Cut[r] > x.longest:
			b.Next[r] = tooLong
		default:
			b.Out[r], b.Next[r], b.L3[r] = x.out, x.edge, b.Start[r]+vector.EthernetLen
		}
	}
}
