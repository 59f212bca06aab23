// Package checksum finishes and verifies transport checksums, on the interfaces that need it.
package checksum

import (
	"fmt"
	"io"
	"maps"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name:     "Checksums",
		Settings: &Settings{verified: map[vector.Interface]bool{}},
		Build:    build,
		Commands: []control.Command{{
			Syntax: "set interface checksums <interface> (verify | ignore)",
			Help:   "Drop received TCP, UDP and ICMP packets with a wrong checksum. By default those in transit are not checked.",
			Change: set,
		}},
	}
}

// Settings is the interfaces that verify.
type Settings struct{ verified map[vector.Interface]bool }

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.verified)} }

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, i := range iface.All(c) {
		if s.verified[i.ID] {
			fmt.Fprintln(w, "set interface checksums", i.Name, "verify")
		}
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	delete(control.Edit[*Settings](tx).verified, i.ID)
	return nil
}

func set(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err == nil {
		control.Edit[*Settings](tx).verified[i.ID] = a.Has("verify")
	}
	return err
}

func build(b *control.Build) error {
	links, s := iface.Running(b.Running), control.Read[*Settings](b.Config)
	add(b, ip.RankFinishChecksum, links.Select(func(l *iface.Link) bool { return l.Info.PartialChecksums }), dataplane.Spec{
		Name: "checksum-finish", Incidental: true,
		Help:  "Completes the TCP and UDP checksums that a sender on this machine left to its device.",
		Edges: ip.Onward(ip.RankFinishChecksum),
		New:   dataplane.Stateless(finish),
	})
	add(b, ip.RankVerifyChecksum, links.Select(func(l *iface.Link) bool { return s.verified[l.ID] }), dataplane.Spec{
		Name:  "checksum-verify",
		Help:  "Drops packets whose transport checksum is wrong.",
		Edges: append(ip.Onward(ip.RankVerifyChecksum), dataplane.Drop("bad transport checksum")),
		New:   dataplane.Stateless(verify),
	})
	return nil
}

func add(b *control.Build, rank dataplane.Rank, interfaces []vector.Interface, spec dataplane.Spec) {
	if len(interfaces) > 0 {
		b.Graph.Add(spec)
		for _, v := range ip.Versions() {
			b.Graph.JoinFor(v.Received(), rank, spec.Name, interfaces)
		}
	}
}

func finish(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		b.FinishChecksum(r)
		b.Next[r] = ip.Side(b, r)
	}
}

func verify(b *dataplane.Batch, rows []dataplane.Row) {
	const wrong dataplane.Edge = 2
	for _, r := range rows {
		if b.Next[r] = ip.Side(b, r); !b.ChecksumValid(r) {
			b.Next[r] = wrong
		}
	}
}
