package iface

import (
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// Virtual is the driver of an interface whose frames come from nodes and go to nodes, such as a
// tunnel. It embeds [NoDevice], and is the same in a replay as in a daemon.
type Virtual interface {
	Driver
	// Describe says what the interface is like. [Running] has the links that were created before it.
	Describe(b *control.Build) Info
	// Output leads to the node that takes the frames of all interfaces of this kind, named by Out.
	Output() dataplane.Target
}

// Virtual reports whether the interface has no device.
func (i *Interface) Virtual() bool {
	_, ok := i.Driver.(Virtual)
	return ok
}

// BulkUser is a [User] that can forget many interfaces in the time that it takes for one.
type BulkUser interface {
	ForgetInterfaces(*control.Tx, []*Interface)
}

// Delete deletes interfaces as `delete interface` does, the last first.
func Delete(tx *control.Tx, doomed ...*Interface) error {
	for settings := range tx.All() {
		if user, ok := settings.(BulkUser); ok && len(doomed) > 1 {
			user.ForgetInterfaces(tx, doomed)
		}
	}
	for _, i := range slices.Backward(doomed) {
		if err := remove(tx, i); err != nil {
			return err
		}
	}
	return nil
}

// NoDevice is the Open of a [Virtual] driver.
type NoDevice struct{}

// Open implements [Driver].
func (NoDevice) Open(*control.Build, Device) (Device, error) { return absent{}, nil }

type absent struct{}

func (absent) Info() Info                        { return Info{} }
func (absent) Port(*dataplane.Setup, *Link) Port { return nil }
func (absent) Close()                            {}

// virtualOutputSpec declares one node for all links of a kind, so that a vector for many stays whole.
func virtualOutputSpec(kind Virtual, links []*Link) dataplane.Spec {
	const down dataplane.Edge = 1
	return dataplane.Spec{
		Name:  links[0].Leaving().End,
		Help:  "Counts what leaves by " + kind.Kind() + " interfaces.",
		Edges: []dataplane.Target{kind.Output(), down: dataplane.Drop("interface is down")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			const usable = 1
			accounts := new(vector.PerInterface[vector.Account])
			for _, link := range links {
				counters, err := link.Counters(s)
				if err != nil {
					return dataplane.Node{}, err
				} else if link.Usable() {
					*accounts.At(link.ID) = vector.Account{Count: (*vector.Count)(&counters.Tx), Class: usable}
				}
			}
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				if count := accounts.At(b.Out[rows[0]]).Count; count != nil { // often all go the same way
					n, bytes := vector.Tally(&b.Vector, rows, &b.Out, b.Out[rows[0]])
					count.Packets, count.Bytes, rows = count.Packets+uint64(n), count.Bytes+bytes, rows[n:]
				}
				for len(rows) > 0 {
					if rows = rows[vector.TallyAlike(&b.Vector, rows, &b.Out, accounts, usable):]; len(rows) > 0 {
						b.Next[rows[0]], rows = down, rows[1:]
					}
				}
			}}, nil
		},
	}
}
