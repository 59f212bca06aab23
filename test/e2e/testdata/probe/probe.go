// This plugin's node panics when it is set to. Tests make builds of it that differ in package edition.
package main

import (
	"crypto/rand"
	"fmt"
	"io"

	"probe/edition"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

func init() {
	if edition.Name == "bad-init" {
		panic("in init")
	}
}

type settings struct{ faulty bool }

func (s *settings) Clone() control.Settings { return new(*s) }

func (s *settings) Write(_ *control.Config, w io.Writer) {
	if s.faulty {
		fmt.Fprintln(w, "set probe faulty")
	}
}

func Feature() control.Feature {
	if edition.Name == "bad-feature" {
		panic("in Feature")
	}
	instance := rand.Text()
	return control.Feature{
		Name: "probe", Settings: &settings{},
		Commands: []control.Command{{Syntax: "set probe (faulty | sound)", Change: func(tx *control.Tx, a *command.Args) error {
			control.Edit[*settings](tx).faulty = a.Has("faulty")
			return nil
		}}, {Syntax: "show probe", Run: func(*control.Call, *command.Args) (command.Result, error) {
			return command.Document(0, func(w io.Writer) error {
				_, err := fmt.Fprintln(w, "edition", edition.Name, instance)
				return err
			}), nil
		}}},
		Nodes: []control.NodeType{{Syntax: "probe", Make: func(b *control.Build, _ *command.Args) (dataplane.Spec, error) {
			faulty := control.Read[*settings](b.Config).faulty
			return dataplane.Spec{Edges: []dataplane.Target{dataplane.Onward()}, New: dataplane.Stateless(func(*dataplane.Batch, []dataplane.Row) {
				if faulty && edition.Name == "two" {
					panic("as told")
				}
			})}, nil
		}}},
	}
}

func main() {}
